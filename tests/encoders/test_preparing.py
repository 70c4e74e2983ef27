"""The cache of prepared encoders, and the models that preparing refuses."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file

from tests.encoders.text_models import (
    TEXTS,
    cosines,
    edit_json,
    make_network,
    make_onnx_copy,
    make_sentence_model,
    reference,
)
from zslencoders.choice import is_hub_name, model_files
from zslencoders.encoder import Encoder, digest_of
from zslencoders.errors import MissingExtraError, PreparationError
from zslencoders.preparing import prepare


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/zslengine/encoders"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make_sentence_model(tmp_path_factory.mktemp("original"))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def test_the_same_files_are_prepared_once_wherever_they_lie(original, folder, cache):
    with ThreadPoolExecutor(3) as pool:
        (prepared,) = set(pool.map(lambda model: prepare("text", model), [original, folder, folder]))
    assert [path for path in cache.iterdir() if path.is_dir()] == [prepared]
    digest = digest_of(prepared)
    shutil.rmtree(prepared)
    assert digest_of(prepare("text", folder)) == digest

    edit_json(folder / "1_Pooling/config.json", pooling_mode="cls")
    assert digest_of(prepare("text", folder)) != digest


def test_a_prepared_encoder_is_found_and_run_without_torch(folder):
    prepare("text", folder)
    program = """
import pathlib, sys
from zslencoders.encoder import Encoder
from zslencoders.preparing import prepare
print(Encoder(prepare("text", pathlib.Path(sys.argv[1]))).encode_texts(["tap"]).vectors.shape)
print({"torch", "transformers", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program, folder], text=True) == "(1, 16)\nset()\n"


def test_a_model_that_integers_would_change_stays_in_float32(tmp_path):
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
    for spread, is_quantised in ((0.05, True), (1.0, False)):  # large weights make attention chaotic
        folder = make_network(tmp_path / str(spread), initializer_range=spread, **sizes)
        prepared = prepare("text", folder)
        assert (prepared / "text.float.onnx").exists() == is_quantised
        assert cosines(Encoder(prepared).encode_texts(TEXTS).vectors, reference(folder).encode(TEXTS)).min() > 0.999


def pickled(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def with_module(place, **fields):
    def change(folder):
        modules = json.loads((folder / "modules.json").read_text())
        modules[place : place + 1] = [modules[1] | fields]
        (folder / "modules.json").write_text(json.dumps(modules))

    return change


def pickled_dense(folder):
    (folder / "2_Dense").mkdir()
    edit_json(folder / "2_Dense/config.json", out_features=4)
    with_module(2, type="sentence_transformers.models.Dense", path="2_Dense")(folder)


def lacking_weights(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["embeddings.LayerNorm.bias"]
    save_file(weights, folder / "model.safetensors")


def editing(name, **changes):
    return lambda folder: edit_json(folder / name, **changes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pickled, "pickled weights such as pytorch_model.bin are never loaded"),
        (pickled_dense, "Dense module has no model.safetensors"),
        (lacking_weights, "lack embeddings.LayerNorm.bias"),
        (with_module(1, type="sentence_transformers.models.LSTM"), "module 1 .*LSTM', which is not supported"),
        (with_module(1, type="mine.Pooling"), "module 1 .*mine.Pooling', which is not supported"),
        (with_module(1, path="../elsewhere"), "module 1 of the model lies outside its folder"),
        (editing("1_Pooling/config.json", pooling_mode="median"), "pools by .*median"),
        (editing("config.json", quantization_config={"quant_method": "fp8"}), "already quantised"),
        (editing("config.json", model_type="mine", auto_map={"AutoModel": "mine.Model"}), "cannot prepare"),
        (editing("sentence_bert_config.json", max_seq_length=2), "leaves none for a text"),
        (editing("sentence_bert_config.json", modality_config={"message": {}}), "chat template"),
        (editing("model.safetensors.index.json", weight_map={"a": "../a.safetensors"}), "keep the weights beside it"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json is not JSON"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"half"), "cannot prepare the model in this folder"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(folder, cache, change, message):
    change(folder)
    with pytest.raises(PreparationError, match=message) as refusal:
        prepare("text", folder)
    assert "\n" not in str(refusal.value)
    assert not any(path.is_dir() for path in cache.iterdir())


def test_a_models_code_and_the_files_that_it_names_are_ignored(original, folder, tmp_path):
    (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "outside.json").write_text("not JSON")
    edit_json(folder / "config.json", auto_map={"AutoModel": "mine.Model"}, transformers_weights="../a.safetensors")
    edit_json(folder / "tokenizer_config.json", tokenizer_file=str(tmp_path / "outside.json"))
    edit_json(folder / "adapter_config.json", base_model_name_or_path=str(tmp_path))
    changed, plain = (Encoder(prepare("text", model)).encode_texts(TEXTS).vectors for model in (folder, original))
    np.testing.assert_array_equal(changed, plain)
    assert not (tmp_path / "ran").exists()


def test_an_onnx_copy_may_keep_its_weights_beside_it_but_not_outside(original, tmp_path):
    path = make_onnx_copy(original, copy := tmp_path / "copy") / "onnx/model.onnx"
    expected = Encoder(prepare("text", copy)).encode_texts(TEXTS).vectors
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx_data")
    np.testing.assert_array_equal(Encoder(prepare("text", copy)).encode_texts(TEXTS).vectors, expected)

    outside, model = (
        path.with_name("model.onnx_data").rename(tmp_path / "data"),
        onnx.load(path, load_external_data=False),
    )
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = str(outside) if entry.key == "location" else entry.value
    path.write_bytes(model.SerializeToString())
    with pytest.raises(PreparationError, match="cannot prepare"):
        prepare("text", copy)


def test_a_missing_library_names_its_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(MissingExtraError, match=r'needs tokenizers; .* pip install "\.\[text\]"'):
        prepare("text", folder)


def test_an_encoder_from_a_later_release_is_refused(folder):
    edit_json((prepared := prepare("text", folder)) / "encoder.json", format=2)
    with pytest.raises(PreparationError, match="later release"):
        Encoder(prepared)


def test_a_name_is_never_a_path(folder):
    assert all(map(is_hub_name, ["gpt2", "intfloat/e5-small-v2", "a/b.c_d"]))
    assert not any(map(is_hub_name, ["", "/etc", "./a", "../a", "a/b/c", "a/", "~/a", "C:\\a", "file:a", "a\n"]))
    with pytest.raises(PreparationError, match="not a model's name"):
        prepare("text", str(folder))


def test_only_a_models_data_counts_among_its_files(tmp_path):
    wanted = ["1_Pooling/config.json", "config.json", "model.safetensors", "onnx/model.onnx", "vocab.txt"]
    others = ["mine.py", "pytorch_model.bin", "notes.txt", "onnx/model_O4.onnx", ".git/config.json", "a/config.json"]
    for name in wanted + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert model_files(tmp_path) == list(map(Path, wanted))
