"""What the default text encoder makes of batches, long texts and scripts that it does not know."""

import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from tests.encoders.text_models import cosines, from_hub
from zslapi.limits import LONGEST_TEXT, MOST_TOKENS_A_TEXT
from zslencoders.checks import check_texts
from zslencoders.choice import DEFAULT_MODELS, MULTILINGUAL_MODEL
from zslencoders.encoder import Encoder
from zslencoders.errors import DeviceError, EncoderError, TooLargeError
from zslencoders.flags import CUT_SHORT, UNKNOWN_SCRIPT
from zslencoders.preparing.quantise import round_weights
from zslencoders.running.sessions import CUDA

CASES = Path(__file__).parents[1] / "cases"


def table(name):
    with (CASES / name).open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*((row["text"], row["label"]) for row in csv.DictReader(file)), strict=True)
    return list(texts), np.array(labels)


REPAIRS, TRADES = table("repairs.csv")


@pytest.fixture(scope="module")
def folder():
    return from_hub(DEFAULT_MODELS["text"])


@pytest.fixture(scope="module")
def encoder(folder):
    return Encoder(folder)


@pytest.fixture(scope="module")
def legacy():
    return Encoder(from_hub(DEFAULT_MODELS["text"], legacy=True))


def nearest_trades(encoder, texts):
    samples, names = encoder.encode_texts(REPAIRS).vectors, np.unique(TRADES)
    means = np.array([samples[name == TRADES].mean(0) for name in names])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return list(names[(encoder.encode_texts(texts).vectors @ means.T).argmax(1)])


@settings(max_examples=20)
@given(st.lists(st.sampled_from(REPAIRS) | st.text(min_size=1, max_size=30), min_size=2, max_size=6))
def test_a_row_does_not_depend_on_its_neighbours(encoder, texts):
    together, alone = encoder.encode_texts(texts), [encoder.encode_texts([text]) for text in texts]
    np.testing.assert_allclose(together.vectors, [vectors[0] for vectors, _ in alone], atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(together.vectors, axis=1), 1, atol=1e-5)
    assert list(together.flags) == [flags[0] for _, flags in alone]


def test_threads_share_an_encoder_whose_folder_is_gone(folder, encoder, tmp_path):
    copy = Encoder(shutil.copytree(folder, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy")
    with ThreadPoolExecutor(4) as pool:
        rows = [vectors[0] for vectors, _ in pool.map(copy.encode_texts, ([text] for text in REPAIRS))]
    np.testing.assert_allclose(rows, encoder.encode_texts(REPAIRS).vectors, atol=1e-6)
    assert copy.digest == encoder.digest
    assert copy.encode_texts([]).vectors.shape == (0, 384)


def test_it_computes_in_integers_and_stays_near_float32(folder, encoder, legacy):
    nodes = onnx.load(folder / "text.onnx", load_external_data=False).graph.node
    assert sum(node.op_type == "MatMulIntegerToFloat" for node in nodes) == 6 * 4
    assert cosines(encoder.encode_texts(REPAIRS).vectors, legacy.encode_texts(REPAIRS).vectors).min() > 0.997
    terse = ["okay thanks", "sure thing", "very true"]  # attention falls on one token, which a tight scale would clip
    assert cosines(encoder.encode_texts(terse).vectors, legacy.encode_texts(terse).vectors).min() > 0.985


@pytest.mark.parametrize("graph", ["text.onnx", "text.float.onnx"])
def test_each_graph_runs_with_none_of_our_code(folder, encoder, graph):
    session, tokenizer = onnxruntime.InferenceSession(folder / graph), Tokenizer.from_file(f"{folder}/tokenizer.json")
    rows = [session.run(None, {"input_ids": np.array([tokenizer.encode(text).ids])})[0][0] for text in REPAIRS]
    assert cosines(np.array(rows), encoder.encode_texts(REPAIRS).vectors).min() > 0.998


def test_a_gpu_gives_like_vectors_or_is_refused(folder, encoder):
    if CUDA not in onnxruntime.get_available_providers():
        with pytest.raises(DeviceError, match="cannot use cuda"):
            Encoder(folder, "cuda")
        return
    on_gpu = Encoder(folder, "cuda").encode_texts(REPAIRS).vectors
    assert cosines(on_gpu, encoder.encode_texts(REPAIRS).vectors).min() > 0.998


@given(st.integers(0, 1000), st.integers(2, 9), st.sampled_from([-3, 0, 3]))
def test_no_pair_of_weights_can_overflow_16_bits(seed, rows, shift):
    matrix = (np.random.default_rng(seed).normal(size=(rows, 20)) + shift).astype(np.float32)
    matrix[:, 0] = 0
    weights, scales = round_weights(matrix)
    assert (np.abs(weights * scales - matrix) <= scales * 0.501).all()
    pairs = weights[: rows // 2 * 2].astype(int).reshape(-1, 2, 20)
    assert 255 * max(pairs.clip(min=0).sum(1).max(), -pairs.clip(max=0).sum(1).min()) < 2**15


def test_the_end_of_a_long_text_counts(encoder):
    texts, labels = table("long-texts.csv")
    assert nearest_trades(encoder, texts) == list(labels)
    assert not encoder.encode_texts(texts).flags.any()


@pytest.mark.parametrize("place", [0, 10, 20])
def test_one_sentence_counts_anywhere_among_many_that_are_nearly_alike(encoder, place):
    notes = [f"On {day} May, agent {7 * day} noted that this ticket is still in the queue." for day in range(20)]
    faults = ["The toilet is leaking water.", "The lights and sockets have no power.", "We have rats and mice."]
    texts = [" ".join([*notes[:place], fault, *notes[place:]]) for fault in faults]
    assert nearest_trades(encoder, texts) == ["plumbing", "electrics", "pests"]


def test_a_text_with_no_sentences_is_read_to_its_end(encoder):
    start = "water tap sink drain " * 100
    first, second = encoder.encode_texts([start * 2, start + "wasp ant rat mouse " * 80]).vectors
    (pests,) = encoder.encode_texts(["wasps, ants, rats and mice"]).vectors
    assert second @ pests > first @ pests + 0.1


def test_more_sentences_than_a_vector_has_values(encoder):
    (vector,), _ = encoder.encode_texts([" ".join(f"temperature {number}." for number in range(400))])
    heat, rent = encoder.encode_texts(["temperature", "rent"]).vectors @ vector
    assert heat > 0.5 > rent


def test_only_a_text_past_the_limit_is_flagged(encoder):
    full = "the tap drips all night long. " * (MOST_TOKENS_A_TEXT // 8)  # of 8 tokens each
    vectors, flags = encoder.encode_texts([full, full + "Mice", full + "Rent is due. " * 10_000])
    assert list(flags) == [0, CUT_SHORT, CUT_SHORT]
    np.testing.assert_allclose(vectors[1], vectors[0], atol=1e-6)
    assert encoder.warnings(flags, "texts") == [
        "the encoder left the end of 2 of 3 texts (first texts[1]) unread, past 8,192 tokens; shorten or split them"
    ]


def test_a_legacy_encoder_stops_at_256_tokens_and_says_so(legacy):
    texts, _ = table("long-texts.csv")
    vectors, flags = legacy.encode_texts([*texts, "tap " * 254, "tap " * 255])
    np.testing.assert_allclose(vectors[[1, 2, 3, 5]], vectors[[0, 0, 0, 4]], atol=1e-6)
    assert list(flags) == [CUT_SHORT] * 4 + [0, CUT_SHORT]
    assert "5 of 6 texts (first texts[0]) unread, past 256 tokens" in legacy.warnings(flags, "texts")[0]


def test_an_unknown_script_gets_a_warning_that_names_a_model(encoder):
    _, flags = encoder.encode_texts(["a leak", *table("unknown-script.csv")[0]])
    (warning,) = encoder.warnings(flags, "texts")
    assert "9 of 10 texts (first texts[1])" in warning
    assert MULTILINGUAL_MODEL in warning


def test_what_counts_as_unreadable(encoder):
    unreadable = [
        "Кран на кухне течёт",  # spelt out in known letters, with no unknown token
        "厨房的水龙头漏水",
        "नल टपक रहा है",
        "الصنبور يسرب الماء",
        "수도꼭지가 새요",
        "order 12: ก๊อกน้ำในครัวรั่ว",
        "A tenant wrote to us about the flat last week. " * 3 + "ก๊อกน้ำในครัวรั่ว ท่อน้ำแตกที่ห้องใต้ดิน",
        "🙂🙂",
        "\u200b",
    ]
    readable = [
        "ok 👍",
        "help 😭 😭 😭 😭",
        "£20 → €23 ™",
        "a naïve café in Łódź",
        "what is π",
        r"no ¯\_(ツ)_/¯",
        "I would like some 寿司 tonight",
        "1st, 2ª, 3º",
        "42",
        "?",
    ]
    flags = encoder.encode_texts(unreadable + readable).flags
    assert list(flags) == [UNKNOWN_SCRIPT] * len(unreadable) + [0] * len(readable)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("", EncoderError, "is blank"),
        (" \n\u00a0", EncoderError, "is blank"),
        ("a\ud83d", EncoderError, "surrogate pair at character 1"),
        ("a" * (LONGEST_TEXT + 1), TooLargeError, "200,001 characters"),
    ],
    ids=["empty", "spaces", "surrogate", "long"],
)
def test_a_bad_text_is_named_by_its_index(text, error, message):
    with pytest.raises(error, match=rf"^texts\[11\] .*{message}"):
        check_texts(["a" * LONGEST_TEXT, text], "texts", 10)
