"""How an encoder comes to be in the database, and how it leaves."""

import shutil
from datetime import timedelta

import numpy as np
import psutil
import pytest

from tests.encoders.tiny_models import COLOURS, make_image_model
from tests.server import data, raw
from tests.server.harness import Server, has_torch, refused, until
from zslapi.v1 import classifiers_pb2, inference_pb2
from zslapi.v1 import encoders_pb2 as pb
from zslencoders.choice import DEFAULT_MODELS
from zslencoders.encoder import Encoder
from zslencoders.preparing import prepare
from zslserver.store.encoders import UNUSED_FOR
from zslserver.store.tables import now


def upload(server, files, kind="text", finish=True):
    messages = [pb.UploadEncoderRequest(kind=kind, path=path, data=content) for path, content in files]
    return server.encoders.UploadEncoder(iter([*messages, pb.UploadEncoderRequest(finish=finish)])).encoder


def test_a_worker_prepares_once_and_a_server_needs_only_the_database(url, image_text_folder, tmp_path):
    folder = shutil.copytree(image_text_folder, tmp_path / "model")
    with Server(url) as server:
        waiting = upload(server, [(file.name, file.read_bytes()) for file in folder.iterdir()], "image-text")
        until(lambda: server.descendants("jobs.preparing"))[0].kill()  # its worker starts another
        name = data.new_name()
        server.client.create_classifier(name, encoder=f"image-text:{waiting.model}")
        assert server.query("SELECT attempts FROM encoders") == [2]
        again = server.client.prepare_encoder("image-text", folder)
        assert (again.id, again.width) == (waiting.id, 32)
        server.client.register_classes(name, list(COLOURS))
        server.train(name, method="auto")
    shutil.rmtree(folder)
    with Server(url, workers=0, flags=["--model-memory", "1"]) as server:
        assert server.client.classify_images(name, [raw.picture("blue")]).labels[0, 0] == "blue"
        assert not has_torch(psutil.Process(server.process.pid))


def test_a_folder_that_is_no_model_fails_and_is_swept(server, client):
    waiting = upload(server, [("config.json", data.new_name().encode())])
    assert "no worker is running" in waiting.waiting_reason
    with server.preparing(), refused("FAILED_PRECONDITION", "could not be prepared"):
        client.create_classifier(name := data.new_name(), encoder=f"text:{waiting.model}")
    assert name not in [entry.name for entry in client.list_classifiers()]
    assert server.encoders.GetEncoder(pb.GetEncoderRequest(id=waiting.id)).encoder.state == pb.Encoder.FAILED


def test_an_encoder_goes_only_when_no_classifier_has_used_it_for_long(server, client, image_classifier, tmp_path):
    with server.preparing():
        unused = client.prepare_encoder("image", make_image_model(tmp_path))
    (blob_id,) = server.query("SELECT blob_id FROM encoders WHERE id = :id", id=unused.id)
    server.sweep()
    assert server.encoders.GetEncoder(pb.GetEncoderRequest(id=unused.id)).encoder.digest == unused.digest
    server.change("UPDATE encoders SET requested_at = :then", then=str(now() - UNUSED_FOR - timedelta(hours=1)))
    server.sweep()
    with refused("NOT_FOUND", "no encoder"):
        server.encoders.GetEncoder(pb.GetEncoderRequest(id=unused.id))
    assert not server.query("SELECT id FROM blobs WHERE id = :id", id=blob_id)
    assert client.get_classifier(image_classifier).sample_encoder_digest


@pytest.mark.sqlite_only
@pytest.mark.parametrize("model", ["/models/mine", "../mine", "./mine", "https://models.invalid/mine", "a/b/c"])
def test_the_server_opens_no_path_or_url(server, client, model):
    with refused("INVALID_ARGUMENT", "opens no path or URL"):
        server.encoders.PrepareEncoder(pb.PrepareEncoderRequest(kind="text", model=model))
    with refused("INVALID_ARGUMENT", "opens no path or URL"):
        classifier = {"name": data.new_name(), "encoder": f"text:{model}"}
        server.classifiers.CreateClassifier(classifiers_pb2.CreateClassifierRequest(classifier=classifier))


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ([("../config.json", b"{}")], {}, "plain one"),
        ([("/config.json", b"{}")], {}, "plain one"),
        ([("", b"{}")], {}, "plain one"),
        ([("a", b"1"), ("b", b"2"), ("a", b"3")], {}, "clashes"),
        ([("a", b"1"), ("a/b", b"2")], {}, "clashes"),
        ([("", b"")], {}, "no files"),
        ([("a", b"1")], {"finish": False}, "unfinished"),
        ([("a", b"1")], {"kind": "sound"}, "image-text"),
    ],
)
def test_bad_uploads_store_nothing(server, files, options, words):
    before = server.query("SELECT count(*) FROM encoders")
    with refused("INVALID_ARGUMENT", words):
        upload(server, files, **options)
    assert server.query("SELECT count(*) FROM encoders") == before


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"encoder": "my note"}, "INVALID_ARGUMENT", "give both widths"),
        ({"encoder": "text; image"}, "INVALID_ARGUMENT", "name an encoder"),
        ({"encoder": "image"}, "INVALID_ARGUMENT", "no encoder for descriptions"),
        ({"encoder": "descriptions"}, "INVALID_ARGUMENT", "no encoder for samples"),
        ({"encoder": "text", "feature_width": 5}, "INVALID_ARGUMENT", "makes 384 values"),
        ({"encoder": "text:upload:0"}, "NOT_FOUND", "upload its folder"),
    ],
)
def test_bad_choices_of_encoder(server, fields, code, words):
    raw.text_encoder(server)
    with refused(code, words):
        classifier = fields | {"name": data.new_name()}
        server.classifiers.CreateClassifier(classifiers_pb2.CreateClassifierRequest(classifier=classifier))


def test_a_classifier_of_a_clients_vectors_takes_texts_too(server, client):
    """It is made as release 0.3's client made it."""
    raw.text_encoder(server)
    name, model = data.new_name(), DEFAULT_MODELS["text"]
    local = Encoder(prepare("text", model, legacy=True))
    client.create_classifier(name, 384, 384, shared_space=True, encoder=f"text:{model}")
    client.register_classes(
        name, dict(zip(raw.TOPICS, local.encode_texts([*raw.TOPICS.values()]).vectors, strict=True))
    )
    server.train(name, method="auto")
    texts = [*raw.TEXTS.values(), "a late parcel " * 200]
    with server.preparing():
        result = client.classify_texts(name, texts, top_k=3)
    by_vectors = client.classify(name, local.encode_texts(texts).vectors, top_k=3)
    np.testing.assert_allclose(result.probabilities, by_vectors.probabilities, atol=1e-5)
    assert "texts[3]" in result.warnings[0]


def test_a_classifier_that_names_a_clients_folder_needs_it_uploaded(server, client, tmp_path):
    name, folder = data.new_name(), make_image_model(tmp_path)
    client.create_classifier(name, 16, 3, encoder=f"image:{folder}")
    request = inference_pb2.EncodeRequest(classifier=name, images=[raw.picture("red")])
    with refused("FAILED_PRECONDITION", "opens no path", "upload"):
        server.inference.Encode(request)
    with server.preparing():
        client.prepare_encoder("image", folder, name)
    expected = Encoder(prepare("image", folder, legacy=True)).encode_images(request.images).vectors
    np.testing.assert_allclose(
        np.frombuffer(server.inference.Encode(request).vectors.data, "<f4"), expected[0], atol=1e-5
    )
