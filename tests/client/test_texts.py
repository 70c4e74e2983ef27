"""Texts, through the SDK and `zsl`, with the real default model."""

import asyncio
import json
import pickle
import shlex
import zipfile

import numpy as np
import onnxruntime
import pytest
from grpc import StatusCode
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.client.files import CASES, refused
from tests.client.tables import write_table
from zslapi.limits import LONGEST_TEXT
from zslclient import (
    AsyncClient,
    ClassChange,
    Client,
    create_from_names,
    encode_descriptions,
    encode_samples,
    import_files,
)
from zslclient.terminal import display
from zslclient.transport import raw_rows

THAI = "ก๊อกน้ำในครัวรั่ว"
TEXTS = {"the tap is leaking": "plumbing", "mice in the kitchen": "pests", "the socket has no power": "electrics"}


@pytest.fixture(scope="module")
def repairs(client, text_model):
    """Shared, so no test may change it."""
    import_files(client, "repairs", samples=CASES / "repairs.csv", encoder="text")
    client.train("repairs", "gaussian")
    return "repairs"


@pytest.fixture
def empty(client, name, text_model):
    return client.create_classifier(name, encoder="text").name


def names(client):
    return [classifier.name for classifier in client.list_classifiers()]


def state(client, name):
    classes, samples = client.list_classes(name, with_prototypes=True), client.list_samples(name, with_content=True)
    return client.get_classifier(name), classes, samples


def test_a_list_of_names_becomes_a_live_classifier(zsl, client, name, text_model, tmp_path):
    (tmp_path / "names.txt").write_text("\ufeffplumbing \r\n\r\nrats, mice and pests\r\nelectrical_faults\r\n")
    *lines, last = zsl.text("create", name, "--classes", "names.txt").splitlines()
    assert lines[0] == f"Created {name}. Version 1 is live."
    _, *command = shlex.split(last.removeprefix("To classify, run: ").replace("YOUR TEXT", "I saw a rat"))
    assert zsl.json(*command)["labels"] == [["rats, mice and pests"]]
    assert "already a classifier" in zsl.failure("create", name, "--classes", "names.txt")
    assert zsl.json("register", name, "names.txt")["skipped"] == [entry.name for entry in client.list_classes(name)]


def test_a_failed_creation_leaves_nothing(zsl, client, name, text_model, tmp_path, monkeypatch):
    (tmp_path / "names.txt").write_text("a\nb\n")
    (tmp_path / "model").mkdir()
    assert "not a folder with a model's files" in zsl.failure(
        "create", name, "--classes=names.txt", "--encoder=text:model"
    )
    (tmp_path / "model" / "config.json").write_text("{}")
    assert "no model.safetensors" in zsl.failure("create", name, "--classes=names.txt", "--encoder=text:model")
    assert "use image-text" in zsl.failure("create", name, "--classes=names.txt", "--encoder=image")
    with refused("description of class 'b' is blank"):
        create_from_names(client, name, {"a": "one", "b": "\u00a0"})

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Client, "train", interrupt)
    with pytest.raises(KeyboardInterrupt):
        create_from_names(client, name, ["a", "b"])
    assert name not in names(client)


def test_texts_get_the_answers_of_their_vectors_in_any_pieces(client, address, repairs, monkeypatch):
    whole = client.classify_texts(repairs, TEXTS, top_k=2)
    assert (whole.labels[:, 0].tolist(), whole.warnings) == (list(TEXTS.values()), [])
    vectors = encode_samples(client.get_classifier(repairs), TEXTS)
    np.testing.assert_allclose(client.classify(repairs, vectors, 2).probabilities, whole.probabilities, atol=1e-5)

    async def awaited():
        async with AsyncClient(address) as async_client:
            return await async_client.classify_texts(repairs, TEXTS, 2), await async_client.classify_texts(repairs, [])

    result, nothing = asyncio.run(awaited())
    assert (result.labels.tolist(), nothing.labels.shape) == (whole.labels.tolist(), (0, 1))
    monkeypatch.setattr(raw_rows, "_PIECE_BYTES", 45)
    pieces = client.classify_texts(repairs, iter([*TEXTS, THAI, "rent"]), top_k=2)
    np.testing.assert_allclose(pieces.probabilities[:3], whole.probabilities, atol=1e-5)
    assert "(texts[3])" in pieces.warnings[0]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 6 << 20), max_size=80), st.integers(1, 100))
def test_pieces_cover_every_row_once_and_stay_small(sizes, most_rows):
    rows = raw_rows.RawRows("images", [range(size) for size in sizes], [])
    spans = rows.spans(most_rows)
    assert [row for span in spans for row in span] == list(range(len(sizes)))
    for span in spans:
        assert len(span) == 1 or (1 < len(span) <= min(most_rows, 32) and sum(sizes[row] for row in span) <= 4 << 20)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("one text", {}, "texts is one string"),
        (["a", None], {}, "texts row 1 is None"),
        (["a", " "], {}, "texts[1] is blank"),
        (["a", "\ud800"], {}, "texts[1] has half"),
        (["a", "b" * (LONGEST_TEXT + 1)], {}, "texts[1] has 200,001 characters"),
        (["a"], {"labels": []}, "labels is empty"),
        (["a"], {"labels": "pests"}, "labels is one string"),
        (["a"], {"labels": ["pests"], "scope": "unseen"}, "both scope and labels"),
    ],
)
def test_a_wrong_argument_is_named(client, repairs, texts, options, message):
    with refused(message):
        client.classify_texts(repairs, texts, **options)


def test_labels_for_one_call(zsl, client, repairs):
    before = state(client, repairs)
    labels = ["--label", 'pests,"parking, cars"', "--label", "=noisy neighbours"]
    output = zsl.text("classify", repairs, "--text", "where can I leave my car?", *labels, "--top-k=5", "--format=csv")
    assert output.splitlines()[1].startswith('0,"parking, cars",')
    assert '"\'=noisy neighbours"' in output
    assert "label_3" in output
    assert "label_4" not in output
    vectors = encode_samples(before[0], ["loud music all night"])
    assert client.classify(repairs, vectors, labels=["pests", "noise"]).labels.tolist() == [["noise"]]
    assert state(client, repairs) == before


def test_the_end_of_a_long_text_counts(zsl, repairs):
    result = zsl.json("classify", repairs, CASES / "long-texts.csv")
    expected = [line.rpartition(",")[2] for line in (CASES / "long-texts.csv").read_text().splitlines()[1:]]
    assert ([label for (label,) in result["labels"]], result["warnings"]) == (expected, [])


def test_what_is_left_unread_is_counted(zsl, repairs, tmp_path):
    write_table(tmp_path / "s.csv", [["text"], ["short"], ["a tap " * 5000]])
    status, output, errors = zsl.run("classify", repairs, "s.csv", "--json")
    assert (status, errors) == (0, f"Warning: {json.loads(output)['warnings'][0]}.\n")
    assert "1 of 2 texts (row 3 of s.csv) unread" in errors


def test_an_unknown_script_is_warned_of(zsl, client, name, repairs):
    file = CASES / "unknown-script.csv"
    output, errors = (
        zsl.text("import", name, "--samples", file, "--encoder", "text"),
        zsl.run("classify", repairs, file)[2],
    )
    for shown in (output, errors):
        assert "9 of 9 texts (first row 2 of unknown-script.csv)" in shown
        assert "paraphrase-multilingual" in shown
    assert "3 of 3 classes (first class " in output
    with pytest.warns(UserWarning, match="cannot read the script"):
        encode_samples(client.get_classifier(repairs), [THAI])


def test_one_text_with_two_labels_is_warned_of(zsl, name, text_model):
    output = zsl.text("import", name, "--samples", CASES / "two-labels-one-text.csv", "--encoder", "text", "--dry-run")
    assert "384 features a row" in output
    assert ": 2, in rows 2 and 22 ('plumbing', 'rent'), rows 8 and 23 ('electrics', 'pests')." in output


def test_importing_texts_again_changes_nothing(zsl, client, repairs):
    before = state(client, repairs)
    zsl.text("import", repairs, "--samples", CASES / "repairs.csv", "--encoder", "text")
    assert state(client, repairs) == before
    assert "keeps content" in zsl.failure("import", repairs, "--samples", CASES / "repairs.csv", "--discard-content")


def test_classes_are_described_in_words(zsl, client, empty):
    client.register_classes(empty, ["sea_gull"])
    done = client.register_classes(empty, {"owl": "a night bird", "wren": ("small", "brown"), "crow": None, "x": THAI})
    assert "1 of 4" in done.warnings[0]
    client.replace_prototypes(empty, {"x": "a heron"})
    classes = client.list_classes(empty, with_prototypes=True)
    assert [entry.descriptions for entry in classes] == [[], ["a night bird"], ["small", "brown"], [], ["a heron"]]
    expected = encode_descriptions(client.get_classifier(empty), ["sea gull", "a night bird", "a heron"])
    np.testing.assert_allclose([classes[at].prototype for at in (0, 1, 4)], expected, atol=1e-5)
    assert ["3", "wren", "no", "small", "|", "brown"] in zsl.table("classes", empty)
    assert zsl.json("register", empty, "--name=owl", "--description=a night bird")["skipped"] == ["owl"]
    assert "another prototype" in zsl.failure("register", empty, "--name=owl")
    assert zsl.json("register", empty, "--name=owl", "--replace")["replaced"] == ["owl"]
    assert zsl.json("register", empty, "--name=owl")["skipped"] == ["owl"]


@pytest.mark.parametrize("flags", [[], ["--discard-content"]])
def test_several_descriptions_from_a_file_or_a_flag_to_the_export(zsl, client, name, text_model, tmp_path, flags):
    pests, locks = ["mice", "a wasps' nest"], ["a lost key", "the door will not shut"]
    rows = [["name", "description"], ["a", pests[0]], ["b", "a leak"], ["a", pests[1]]]
    write_table(tmp_path / "c.csv", rows)
    assert "several descriptions: 1" in zsl.text("create", name, "--classes=c.csv", *flags)
    register = "register", name, "--name=c", *(f"--description={text}" for text in locks)
    assert "no labelled rows to check" in zsl.text(*register)
    classes = client.list_classes(name, with_prototypes=True)
    assert [entry.descriptions for entry in classes] == ([[]] * 3 if flags else [pests, ["a leak"], locks])
    mean = encode_descriptions(client.get_classifier(name), locks).mean(axis=0)
    np.testing.assert_allclose(classes[2].prototype, mean / np.linalg.norm(mean), atol=1e-5)
    assert zsl.json("register", name, "c.csv")["skipped"] == ["a", "b"]
    zsl.text("import", name, "--classes=c.csv")
    assert "another prototype" in zsl.failure(*register[:-1])

    texts = ["rats in the loft", "hornets under the roof", "I am locked out", "the door is stuck open"]
    assert client.classify_texts(name, texts).labels[:, 0].tolist() == list("aacc")
    zsl.text("export", name, "m.onnx")
    features = encode_samples(client.get_classifier(name), texts)
    (probabilities,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["probabilities"], {"features": features})
    assert probabilities.argmax(axis=1).tolist() == [0, 0, 2, 2]


def test_samples_keep_their_texts_which_a_terminal_only_shows(zsl, client, empty, tmp_path):
    odd = "two\nlines \x1b[2J\u202e [bold]"
    count = client.upload_texts(empty, [odd, THAI], ids=["odd", "thai"])
    assert (count, len(count.warnings)) == (2, 1)
    client.change_classes(empty, [ClassChange("pests", create=True, example_texts=["rats"], example_ids=["rats"])])
    write_table(tmp_path / "s.csv", [["id", "text"], ["mice", "mice " * 50]])
    zsl.text("upload", empty, "s.csv", "--label", "pests")
    assert [sample["text"] for sample in zsl.json("samples", empty)] == [odd, THAI, "rats", ("mice " * 50).strip()]
    _, first, *_, last = zsl.text("samples", empty).splitlines()
    assert first.endswith(r"two lines \x1b[2J\u202e [bold]")
    assert last.endswith("mice mi...")
    assert {sample.text for sample in client.list_samples(empty)} == {""}


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text())
def test_an_excerpt_is_one_line_with_no_control_character(text):
    shown = display.excerpt(text)
    assert len(shown.splitlines()) <= 1
    assert all(" " <= character < "\x7f" or character > "\x9f" for character in shown)


def test_content_can_be_discarded(zsl, client, name, text_model, tmp_path):
    write_table(tmp_path / "c.csv", [["name", "description"], ["owl", "a night bird"]])
    write_table(tmp_path / "s.csv", [["text", "label"], ["a secret", "owl"]])
    for _ in range(2):
        zsl.text("import", name, "--classes=c.csv", "--samples=s.csv", "--encoder=text", "--discard-content")
    _, (owl,), (sample,) = state(client, name)
    assert (owl.descriptions, sample.text, sample.label) == ([], "", "owl")


def test_an_export_can_hold_its_encoder(zsl, repairs, tmp_path):
    assert "end its name with .zip" in zsl.failure("export", repairs, "m.onnx", "--with-encoder")
    zsl.text("export", repairs, "m.zip", "--with-encoder")
    with zipfile.ZipFile(tmp_path / "m.zip") as archive:
        assert {"classifier.onnx", "encoder/encoder.json"} <= set(archive.namelist())


def test_vectors_come_after_the_client_is_closed_and_never_from_another_encoder(address, client, empty):
    with Client(address) as closed:
        classifier = pickle.loads(pickle.dumps(closed.get_classifier(empty)))
    vectors = encode_samples(classifier, ["my dog ran off", "interest rates", "I have lost my pet"])
    assert (vectors @ vectors[0]).argsort().tolist() == [1, 2, 0]
    assert encode_samples(classifier, []).shape == (0, 384)
    with pytest.warns(UserWarning, match="1 of 2 texts"):  # the server refuses a blank text, but 0.3.0 took one
        np.testing.assert_allclose(encode_samples(classifier, ["", "interest rates"])[1], vectors[1], atol=1e-5)
    client.delete_classifier(empty)
    client.create_classifier(empty, 384, 384)
    np.testing.assert_allclose(encode_samples(classifier, ["my dog ran off"]), vectors[:1], atol=1e-5)


def test_descriptions_serve_beside_features_of_another_kind(zsl, client, name, text_model, tmp_path):
    write_table(tmp_path / "c.csv", [["name", "description"], ["owl", "a night bird"], ["sea_gull", ""]])
    write_table(tmp_path / "s.csv", [["label", "x", "y"], ["owl", 1, 2], ["sea_gull", 1, 2.0]])
    output = zsl.text("import", name, "--classes", "c.csv", "--samples", "s.csv", "--encoder", "text")
    assert "rows 2 and 3 ('owl', 'sea_gull')" in output
    classifier = client.get_classifier(name)
    assert (classifier.encoder, classifier.shared_space) == (f"descriptions:{text_model}", False)
    stored = [entry.prototype for entry in client.list_classes(name, with_prototypes=True)]
    np.testing.assert_allclose(stored, encode_descriptions(classifier, ["a night bird", "sea gull"]), atol=1e-5)
    with refused("no encoder for samples") as caught:
        encode_samples(classifier, ["a text"])
    assert caught.value.code == StatusCode.FAILED_PRECONDITION
    assert "this classifier uses" in zsl.failure("import", name, "--samples", "s.csv", "--encoder", "text:other/model")


def test_text_needs_an_encoder(zsl, trained):
    assert "no encoder for text" in zsl.failure("classify", trained, "--text", "hello")
    assert "no encoder for descriptions" in zsl.failure("register", trained, "--name", "owl")
