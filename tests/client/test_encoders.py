"""The text and image encoders, with the real default models."""

import numpy as np
import pytest
from PIL import Image

from tests.client.files import refused
from tests.client.tables import write_table
from zslclient import encode_descriptions, encode_samples
from zslclient.embedding.encoders import Encoders
from zslclient.files.tables.layout import Layout
from zslclient.workflows.importing.assembling import Sources, assemble

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}


def test_a_text_means_the_same_alone_and_among_others(text_model):
    texts = ["my dog ran off", "a", "I have lost my pet", "interest rates " * 400, "Сова"]
    together = Encoders(text_model).features(texts)
    np.testing.assert_allclose(together, [Encoders(text_model).features([text])[0] for text in texts], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    assert np.argsort(together @ together[0])[-2] == 2


def test_descriptions_serve_beside_features_of_another_kind(zsl, spawned_zsl, client, name, text_model, tmp_path):
    write_table(tmp_path / "c.csv", [["name", "description"], ["owl", "a night bird"], ["sea_gull", ""]])
    write_table(tmp_path / "s.csv", [["label", "x", "y"], ["owl", 1, 2]])
    spawned_zsl.text("import", name, "--classes", "c.csv", "--samples", "s.csv", "--encoder", "text")
    classifier = client.get_classifier(name)
    assert (classifier.encoder, classifier.shared_space) == (f"descriptions:{text_model}", False)
    stored = [entry.prototype for entry in client.list_classes(name, with_prototypes=True)]
    np.testing.assert_allclose(stored, encode_descriptions(classifier, ["a night bird", "sea gull"]), atol=1e-5)
    with refused("no encoder for samples"):
        encode_samples(classifier, ["a text"])
    assert "this classifier uses" in zsl.failure("import", name, "--samples", "s.csv", "--encoder", "text:other/model")


def test_text_needs_an_encoder(zsl, trained):
    assert "no encoder for text" in zsl.failure("classify", trained, "--text", "hello")
    assert "no encoder for descriptions" in zsl.failure("register", trained, "--name", "owl")


def test_a_folder_that_holds_no_model(tmp_path):
    with refused("cannot load the model", "onnx/model.onnx"):
        Encoders(str(tmp_path)).features(["a"])


def test_images_in_a_folder_for_each_class(zsl, client, name, image_model, tmp_path):
    for colour, mix in COLOURS.items():
        (tmp_path / "images" / colour).mkdir(parents=True)
        for shade, suffix in enumerate(["png", "JPG", "webp", "png"]):
            picture = Image.new("RGB", (40, 30), tuple(channel * (250 - 10 * shade) for channel in mix))
            picture.save(tmp_path / "images" / colour / f"{shade}.{suffix}")
    (tmp_path / "images" / "red" / "Thumbs.db").write_text("not an image")
    write_table(tmp_path / "c.csv", [["name", "r", "g", "b"], *([colour, *mix] for colour, mix in COLOURS.items())])
    summary = zsl.json("import", name, "--classes", "c.csv", "--samples", "images", "--encoder", "image")
    assert (summary["feature_width"], summary["train_rows"]) == (2048, 16)
    classifier = client.get_classifier(name)
    assert classifier.encoder == f"image:{image_model}"
    client.train(name, "gaussian")
    features = encode_samples(classifier, [tmp_path / "images" / colour / "0.png" for colour in COLOURS])
    assert client.classify(name, features).labels.ravel().tolist() == list(COLOURS)
    (tmp_path / "cut.png").write_bytes((tmp_path / "images" / "red" / "0.png").read_bytes()[:60])
    with refused("cut.png", "not a whole image"):
        encode_samples(classifier, [tmp_path / "cut.png"])


def test_a_picture_is_turned_upright_and_brought_to_8_bits(image_model, tmp_path):
    picture, tags = Image.linear_gradient("L"), Image.Exif()
    tags[0x0112] = 3  # the orientation: upside down
    picture.save(tmp_path / "plain.png")
    picture.rotate(180).save(tmp_path / "turned.png", exif=tags)
    Image.fromarray(np.asarray(picture).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    first, *others = Encoders(image=image_model).features(list(map(str, tmp_path.iterdir())))
    np.testing.assert_allclose(others, [first, first], atol=1e-4)


@pytest.mark.parametrize(("file", "rows"), [("train.csv", slice(10_003)), ("test.csv", slice(10_003, None))])
def test_the_raw_banking_files_give_their_pack(real_data, text_model, file, rows):
    layout = Layout({"label": "category"})
    sources = Sources(samples=real_data / "banking77" / file, models={"text": text_model}, layout=layout)
    dataset, texts = assemble(sources, None, [])
    with np.load(real_data / "banking77.npz") as pack:
        order = [pack["class_names"].tolist().index(label) for label in dataset.class_names]
        assert np.array(order)[dataset.labels].tolist() == pack["labels"][rows].tolist()
        np.testing.assert_allclose(dataset.prototypes, pack["prototypes"][order], atol=2e-3)
        np.testing.assert_allclose(
            Encoders(text_model).features(texts[::200]), pack["features"][rows][::200], atol=2e-3
        )
