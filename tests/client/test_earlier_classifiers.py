"""Classifiers as release 0.3.0 made them, with both widths given, and servers that cannot prepare an encoder."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.client.command import Zsl
from tests.client.files import refused
from tests.client.models import write_pictures
from tests.client.tables import write_table
from tests.encoders.tiny_models import COLOURS, make_image_model
from tests.server.harness import Server
from zslclient import Client, encode_descriptions, encode_samples
from zslclient.embedding import local, preparing
from zslclient.files.tables.layout import Layout
from zslclient.workflows.importing.assembling import Sources, assemble
from zslencoders.errors import PreparationError
from zslserver.jobs import preparing as worker


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_image_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def pictures(tmp_path):
    write_table(tmp_path / "c.csv", [["name", "r", "g", "b"], *([colour, *mix] for colour, mix in COLOURS.items())])
    return write_pictures(tmp_path / "pictures")


@pytest.fixture
def earlier(client, name, model, pictures):
    """It records its model's path, and its vectors come from `transformers`, as that release's did."""
    import torch
    import transformers
    from PIL import Image

    pixels = transformers.AutoImageProcessor.from_pretrained(model)(
        list(map(Image.open, pictures)), return_tensors="pt"
    )
    with torch.no_grad():
        features = transformers.AutoModel.from_pretrained(model)(**pixels).pooler_output.flatten(1).numpy()
    client.create_classifier(name, 16, 3, encoder=f"image:{model}")
    client.register_classes(name, COLOURS)
    client.upload_samples(name, features, [path.parent.name for path in pictures])
    client.train(name, "gaussian")
    return name, features


def test_a_recorded_folder_runs_here_until_a_command_uploads_it(zsl, client, earlier, pictures):
    name, features = earlier
    answers = client.classify(name, features).labels.tolist()
    np.testing.assert_allclose(encode_samples(client.get_classifier(name), pictures), features, atol=1e-4)
    assert sorted(zsl.json("classify", name, "pictures")["labels"]) == sorted(answers)
    with refused("the server opens no path"):
        client.classify_images(name, pictures)

    zsl.text("upload", name, "pictures/red")
    assert all(sample.image for sample in client.list_samples(name, split="unlabeled", with_content=True))
    assert client.classify_images(name, pictures).labels.tolist() == answers
    classifier = client.get_classifier(name)
    np.testing.assert_allclose(encode_samples(classifier, pictures), features, atol=1e-4)


def test_a_client_with_no_extra_uploads_the_recorded_folder(zsl, client, earlier, pictures, monkeypatch):
    monkeypatch.setattr(local, "load", lambda *_: None)
    name, features = earlier
    assert zsl.json("classify", name, pictures[0])["labels"] == client.classify(name, features[0]).labels.tolist()
    assert client.get_classifier(name).sample_encoder_digest


def test_with_no_worker_an_import_encodes_here_and_needs_no_server_afterwards(model, pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_NO_WORKER_SECONDS", 0)
    command = "import", "paints", "--classes=c.csv", "--samples=pictures", f"--encoder=image:{model}"
    with Server.in_folder(tmp_path / "server", workers=0) as server:
        zsl = Zsl(server.address, tmp_path)
        assert "this machine did the encoding" in zsl.text(*command)
        assert "kept only the rows' vectors" in zsl.text(*command)
        classifier = server.client.get_classifier("paints")
        assert (classifier.encoder, classifier.train_count) == (f"image:{model}", 12)
        server.train("paints", method="gaussian")
        answers = server.client.classify("paints", vectors := encode_samples(classifier, pictures[::3]))
        assert answers.labels.ravel().tolist() == list(COLOURS)
    np.testing.assert_array_equal(encode_samples(classifier, pictures[::3]), vectors)


def test_a_model_that_the_worker_cannot_fetch_is_fetched_here(zsl, client, name, model, pictures, monkeypatch):
    prepare = worker.prepare

    def offline(kind, source, **options):
        if isinstance(source, str):
            raise PreparationError("cannot fetch the model")
        return prepare(kind, source, **options)

    monkeypatch.setattr(worker, "prepare", offline)
    monkeypatch.setattr(preparing, "gather", lambda _, folder: shutil.copytree(model, folder, dirs_exist_ok=True))
    for _ in range(2):
        output = zsl.text("import", name, "--classes=c.csv", "--samples=pictures", "--encoder=image:some/model")
        assert "Encoder: image:upload:" in output
    assert len(client.list_samples(name)) == 12


def test_an_old_server_is_named_as_the_cause():
    def classify(_request, context):  # that release ignores the texts, and so finds no rows
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, "features has 0 rows and 0 columns; set its rows")

    handlers = {"Classify": grpc.unary_unary_rpc_method_handler(classify)}
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("zsl.v1.InferenceService", handlers)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with Client(f"127.0.0.1:{port}") as client:
        for call in (
            lambda: client.classify_texts("bank", ["a text"]),
            lambda: client.classify("bank", [1, 2], labels=["a"]),
            lambda: client.prepare_encoder("text"),
        ):
            with refused("upgrade the server"):
                call()
    server.stop(None)


@pytest.mark.parametrize(("file", "rows"), [("train.csv", slice(10_003)), ("test.csv", slice(10_003, None))])
def test_the_raw_banking_files_give_their_pack(real_data, client, name, text_model, file, rows):
    layout = Layout({"label": "category"})
    sources = Sources(samples=real_data / "banking77" / file, models={"text": text_model}, layout=layout)
    draft = assemble(sources, None)
    classifier = client.create_classifier(name, 384, 384, shared_space=True, encoder=f"text:{text_model}")
    with np.load(real_data / "banking77.npz") as pack:
        order = [pack["class_names"].tolist().index(label) for label in draft.class_names]
        assert np.array(order)[draft.labels].tolist() == pack["labels"][rows].tolist()
        words = [label.replace("_", " ") for label in draft.class_names]
        np.testing.assert_allclose(encode_descriptions(classifier, words), pack["prototypes"][order], atol=2e-3)
        vectors = encode_samples(classifier, draft.raw.items[::200])
        np.testing.assert_allclose(vectors, pack["features"][rows][::200], atol=2e-3)
