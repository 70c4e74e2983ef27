"""A prepared encoder's graph runs in torch as it does in ONNX Runtime, and is written back with new weights."""

import numpy as np
import pytest
import torch
from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Normalize

from tests.encoders.text_models import TEXTS, WIDTH, cosines, make_network, make_sentence_model
from tests.engine.second_device import second_device
from zslencoders.description import Description
from zslencoders.encoder import Encoder
from zslencoders.preparing import prepare
from zslencoders.tuning import why_not_tunable
from zslencoders.tuning.network import Network


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def with_every_head(folder):
    functions = (torch.nn.Identity(), torch.nn.GELU(), torch.nn.SiLU(), torch.nn.ReLU())
    layers = [Dense(6 * WIDTH, 12), *(Dense(12, 12, activation_function=one, use_residual=True) for one in functions)]
    poolings = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    prompts = {"prompts": {"sort": "Sort: "}, "default_prompt_name": "sort"}
    return make_sentence_model(
        folder, poolings, [*layers, LayerNorm(12), Normalize()], False, truncate_dim=9, **prompts
    )


def ids_of(network):
    return [reading.pieces[0] for reading in network.samples.read(TEXTS)]


@pytest.mark.filterwarnings("ignore:.*Disabling autocast")
@pytest.mark.parametrize("make", [with_every_head, lambda folder: make_network(folder, "mpnet")], ids=["bert", "mpnet"])
def test_it_gives_the_encoders_vectors_and_every_weight_has_a_gradient(make, tmp_path):
    folder = prepare("text", make(tmp_path / "model"))
    assert not why_not_tunable(Description.read(folder))
    network = Network(folder, "cpu")
    vectors = network(ids_of(network), exact=True)
    np.testing.assert_allclose(vectors.detach(), Encoder(folder).encode_texts(TEXTS).vectors, atol=2e-5)
    assert cosines(network(ids_of(network)).detach().numpy(), vectors.detach().numpy()).min() > 0.99
    vectors[:, 0].sum().backward()
    assert len(network.weights) == 14
    assert all(weight.grad.any() for weight in network.weights.values())

    with second_device() as device:
        on_device = Network(folder, "cuda")
        with device.marked_step():
            found = on_device(ids_of(network), exact=True)
            found.sum().backward()
        np.testing.assert_allclose(found.numpy(force=True), vectors.detach(), atol=1e-6)


def test_quantised_weights_are_read_back_and_written_again(tmp_path):
    sizes = {"hidden_size": 64, "intermediate_size": 64, "initializer_range": 0.05}
    folder = prepare("text", make_network(tmp_path / "model", **sizes))
    network, before = Network(folder, "cpu"), Encoder(folder).encode_texts(TEXTS).vectors
    assert cosines(network(ids_of(network), exact=True).detach().numpy(), before).min() > 0.999
    with torch.no_grad():
        for weight in network.weights.values():
            weight += 0.05 * torch.randn_like(weight)
    (target := tmp_path / "tuned").mkdir()
    network.save(target, ids_of(network))

    tuned = Encoder(target)
    after = tuned.encode_texts(TEXTS).vectors
    assert cosines(after, network(ids_of(network), exact=True).detach().numpy()).min() > 0.999
    assert cosines(after, before).max() < 0.99
    assert (folder / "text.float.onnx").exists()
    assert {path.name for path in target.iterdir()} == {path.name for path in folder.iterdir()}
    assert tuned.description == Description.read(folder).model_copy(update={"tuned": True})


def test_a_traced_model_is_not_tunable(tmp_path):
    folder = prepare("text", make_network(tmp_path / "model", "distilbert", hidden_dim=32))
    assert "not a BERT, RoBERTa or MPNet model" in why_not_tunable(Description.read(folder))
