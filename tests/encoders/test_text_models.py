"""A prepared text encoder gives what sentence-transformers gives."""

import json
import os

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Dropout, LayerNorm, Normalize, StaticEmbedding
from tokenizers import Tokenizer

from tests.encoders.text_models import (
    TEXTS,
    WIDTH,
    cosines,
    edit_json,
    from_hub,
    make_network,
    make_onnx_copy,
    make_sentence_model,
    reference,
)
from zslencoders.choice import DEFAULT_MODELS, MULTILINGUAL_MODEL
from zslencoders.encoder import Encoder
from zslencoders.preparing import prepare, width_of

SENTENCES = [
    "I still have not received my new card, and I ordered it over a week ago.",
    "top up",
    "Is there a FEE for paying in €?",
    "  A socket sparked\nwhen I plugged in the kettle 😱 ",
    "Wo finde ich meine Rechnung?",
    "我的卡在哪里",
    "The river rose overnight, and by morning the lower meadow was under water. " * 7,
]
POOLINGS = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
LARGE_MODELS = ["sentence-transformers/all-mpnet-base-v2", "intfloat/e5-small-v2", MULTILINGUAL_MODEL]
large = pytest.mark.skipif(not os.environ.get("ZSL_TEST_LARGE_MODELS"), reason="set ZSL_TEST_LARGE_MODELS to run it")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def folder(tmp_path, own_cache):
    return tmp_path / "model"


def assert_encodes_as(folder, expected):
    encoder = Encoder(prepare("text", folder))
    assert encoder.width == width_of("text", folder) == expected.shape[1]
    np.testing.assert_allclose(encoder.encode_texts(TEXTS).vectors, expected, atol=2e-5)
    return encoder


@pytest.mark.parametrize("name", [DEFAULT_MODELS["text"], *(pytest.param(name, marks=large) for name in LARGE_MODELS)])
def test_a_published_model(name):
    encoder, model = Encoder(from_hub(name)), reference(name)
    actual, expected = encoder.encode_texts(SENTENCES).vectors, model.encode(SENTENCES)
    assert encoder.description.text.window == model.max_seq_length
    assert cosines(actual, expected).min() > 0.995
    np.testing.assert_allclose(np.linalg.norm(actual, axis=1), np.linalg.norm(expected, axis=1), rtol=0.02)


@large
@pytest.mark.parametrize("name", [DEFAULT_MODELS["text"], *LARGE_MODELS])
def test_a_published_model_differs_only_by_its_quantising(name, own_cache, monkeypatch):
    monkeypatch.setattr("zslencoders.preparing.text.writing._QUANTISED_LIKENESS", np.inf)
    actual = Encoder(from_hub(name)).encode_texts(SENTENCES).vectors
    np.testing.assert_allclose(actual, reference(name).encode(SENTENCES), atol=1e-5)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_with_a_default_prompt(folder, include_prompt):
    prompts = {"prompts": {"sort": "Sort: ", "query": "q: "}, "default_prompt_name": "sort"}
    make_sentence_model(folder, POOLINGS[::-1], include_prompt=include_prompt, **prompts)
    encoder = assert_encodes_as(folder, expected := reference(folder).encode(TEXTS))
    np.testing.assert_allclose(encoder.encode_descriptions(TEXTS).vectors, expected, atol=2e-5)


def test_a_sample_is_a_query_and_a_description_a_document(folder):
    model = reference(make_sentence_model(folder, prompts={"query": "query: ", "document": "passage: "}))
    encoder = assert_encodes_as(folder, model.encode_query(TEXTS))
    np.testing.assert_allclose(encoder.encode_descriptions(TEXTS).vectors, model.encode_document(TEXTS), atol=2e-5)


def test_the_layers_after_pooling(folder):
    torch.manual_seed(0)
    functions = (torch.nn.Identity(), torch.nn.GELU(), torch.nn.SiLU(), torch.nn.Sigmoid(), torch.nn.ReLU())
    layers = [
        Dense(WIDTH, 12),
        *(Dense(12, 12, activation_function=function, use_residual=True) for function in functions),
        Dropout(),
        Dense(12, 8, bias=False, use_residual=True),
        LayerNorm(8),
        Normalize(),
    ]
    assert_encodes_as(folder, reference(make_sentence_model(folder, "cls", layers, truncate_dim=6)).encode(TEXTS))


def test_a_static_model(folder, tmp_path):
    tokenizer = Tokenizer.from_file(str(make_network(tmp_path / "network") / "tokenizer.json"))
    model = SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=8), Normalize()], device="cpu")
    model.save(str(folder), create_model_card=False)
    assert_encodes_as(folder, model.encode(TEXTS))


def test_the_older_spelling_of_the_configuration(folder):
    make_network(folder / "0_Transformer")
    (folder / "1_Pooling").mkdir()
    switches = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False, "pooling_mode_max_tokens": True}
    edit_json(folder / "1_Pooling/config.json", word_embedding_dimension=WIDTH, **switches)
    edit_json(folder / "0_Transformer/sentence_roberta_config.json", max_seq_length=40, do_lower_case=True)
    modules = [
        {"idx": place, "name": str(place), "path": f"{place}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for place, kind in enumerate(("Transformer", "Pooling"))
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    assert assert_encodes_as(folder, reference(folder).encode(TEXTS)).description.text.window == 40


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("roberta", {}),
        ("mpnet", {}),
        ("distilbert", {"hidden_dim": 32}),
        ("t5", {"d_ff": 32, "d_kv": 8}),
        ("modernbert", {"num_hidden_layers": 2, "local_attention": 16}),
        ("qwen3", {"num_key_value_heads": 1, "head_dim": 8}),
    ],
)
def test_a_plain_transformers_model(folder, architecture, settings):
    make_network(folder, architecture, **settings)
    assert_encodes_as(folder, reference(folder).encode(TEXTS, normalize_embeddings=True))


def test_an_onnx_copy(folder, tmp_path):
    model = reference(make_sentence_model(folder, "cls"))
    copy = make_onnx_copy(folder, tmp_path / "copy")

    # Alone, it is pooled as release 0.3.0 pooled it.
    means = np.array([tokens.mean(0).numpy() for tokens in model.encode(TEXTS, output_value="token_embeddings")])
    assert_encodes_as(copy, means := means / np.linalg.norm(means, axis=1, keepdims=True))

    (copy / "onnx").rename(folder / "onnx")
    expected = model.encode(TEXTS)
    (folder / "model.safetensors").unlink()
    assert_encodes_as(folder, expected)
    legacy = Encoder(prepare("text", folder, legacy=True))
    np.testing.assert_allclose(legacy.encode_texts(TEXTS).vectors, means, atol=2e-5)


def test_a_copy_that_is_already_quantised_keeps_its_rows_apart(folder, tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    copy = make_onnx_copy(make_network(tmp_path / "network"), folder)
    quantize_dynamic(copy / "onnx/model.onnx", copy / "onnx/model.onnx")
    encoder, texts = Encoder(prepare("text", copy)), ["tap", "rat", "Zoo"]
    alone = [encoder.encode_texts([text]).vectors[0] for text in texts]
    np.testing.assert_array_equal(encoder.encode_texts(texts).vectors, alone)
