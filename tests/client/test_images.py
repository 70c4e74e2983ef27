"""Images, through the SDK and `zsl`."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.client.files import CASES, refused
from tests.client.models import prepared_or_skipped, write_pictures
from tests.encoders.tiny_models import COLOURS
from zslclient import ClassChange, create_from_names, encode_samples
from zslclient.transport import raw_rows


@pytest.fixture(scope="module")
def colours(client, colour_model):
    """Shared, so no test may change it."""
    create_from_names(client, "colours", COLOURS.keys(), encoder=f"image-text:{colour_model}")
    return "colours"


@pytest.fixture
def pictures(tmp_path):
    return write_pictures(tmp_path / "pictures")


@pytest.fixture
def cut(pictures, tmp_path):
    """Its header is whole, so only decoding shows the fault."""
    (tmp_path / "cut.png").write_bytes(pictures[0].read_bytes()[:200])
    return tmp_path / "cut.png"


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setitem(raw_rows._PIECE_ROWS, "images", 2)


def state(client, name):
    return client.get_classifier(name), client.list_classes(name, with_prototypes=True), client.list_samples(name)


def test_paths_bytes_and_open_files_are_classified_from_names(client, colours, pictures, small_pieces):
    with pictures[9].open("rb") as file:
        images = [pictures[0], str(pictures[3]), pictures[6].read_bytes(), file, io.BytesIO(pictures[1].read_bytes())]
        assert client.classify_images(colours, images).labels.ravel().tolist() == [*COLOURS, "red"]
    vectors = encode_samples(client.get_classifier(colours), pictures[::3])
    assert client.classify(colours, vectors).labels.ravel().tolist() == list(COLOURS)


def test_a_bad_image_is_named_by_its_file(client, colours, pictures, cut, small_pieces):
    before, images = state(client, colours), [*pictures[:3], cut]
    for call in (
        lambda: client.classify_images(colours, images),
        lambda: client.upload_images(colours, images),
        lambda: client.change_classes(
            colours, [ClassChange("blue", new_name="b"), ClassChange("red", example_images=images)]
        ),
        lambda: encode_samples(before[0], images),
    ):
        with refused(f"{cut} "):
            call()
    with refused("images[2] "):
        client.classify_images(colours, [*pictures[:2], cut.read_bytes()])
    with refused("absent.png", "No such file"):
        client.classify_images(colours, ["absent.png"])
    with refused("give a list"):
        client.classify_images(colours, str(cut))
    with refused("images[0]", "opened with 'rb'"):
        client.classify_images(colours, [Image.new("RGB", (2, 2))])
    assert state(client, colours) == before


def test_a_folder_is_imported_with_an_uploaded_model(zsl, client, name, colour_model, pictures, cut, tmp_path):
    command = "import", name, "--samples", "pictures", "--encoder", f"image-text:{colour_model}"
    shutil.copy(pictures[0], tmp_path / "pictures" / "blue" / "copy.png")
    output = zsl.text(*command)
    assert "Encoder: image-text:upload:" in output
    assert "in 'pictures/blue/copy.png' and 'pictures/red/0.png' ('blue', 'red')" in output
    before = state(client, name)
    zsl.text(*command)
    assert state(client, name) == before
    kept = np.asarray(Image.open(io.BytesIO(client.list_samples(name, label="green", with_content=True)[0].image)))
    np.testing.assert_allclose(kept.mean((0, 1)), np.asarray(Image.open(pictures[3])).mean((0, 1)), atol=3)

    (tmp_path / "pictures" / "pink").mkdir()
    shutil.copy(cut, tmp_path / "pictures" / "pink")
    assert "pictures/pink/cut.png " in zsl.failure(*command)
    assert state(client, name) == before
    assert "pictures/pink/cut.png " in zsl.failure("import", f"new {name}", *command[2:])
    assert f"new {name}" not in [classifier.name for classifier in client.list_classifiers()]


def test_more_examples_than_one_message_holds_update_their_class(
    zsl, client, name, colour_model, pictures, small_pieces
):
    create_from_names(client, name, ["red", "green", "something"], encoder=f"image-text:{colour_model}")
    done = zsl.json("upload", name, "pictures/blue", "--label", "something")
    assert (done["version"], [sample.id for sample in client.list_samples(name, label="something")]) == (2, done["ids"])
    assert zsl.json("classify", name, pictures[6])["labels"] == [["something"]]
    assert "classifies images" in zsl.failure("classify", name, "--text", "blue")


def test_pictures_are_read_upright_and_at_their_true_depth(zsl, client, name):
    model = prepared_or_skipped(client, "image")
    output = zsl.text(
        "import", name, "--classes", CASES / "shapes.csv", "--samples", CASES / "shapes", "--encoder=image"
    )
    assert f"Encoder: image:{model}" in output
    client.train(name, "gaussian")
    assert zsl.json("classify", name, CASES / "one-picture")["labels"] == [["wedge"]] * 3
    status, output, errors = zsl.run("classify", name, CASES / "ten-bit")
    rows = [line.split() for line in output.splitlines()[1:]]
    assert (status, [row[0].startswith(f"ten-bit/{row[2]}") for row in rows]) == (0, [True] * 9)
    assert "9 of 9 images (first " in errors
    assert "ten-bit/bars11.png" in errors
