"""Texts, images and descriptions, in every call that takes rows or prototypes."""

import io
import json
import zipfile

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from tests.server import data, raw
from tests.server.harness import refused
from zslapi.limits import LONGEST_TEXT, MOST_IMAGES_A_MESSAGE, MOST_LABELS_A_CALL
from zslapi.v1 import classifiers_pb2 as classifiers_pb
from zslapi.v1 import inference_pb2 as pb
from zslapi.v1 import versions_pb2
from zslencoders.encoder import digest_of

pytestmark = pytest.mark.sqlite_only

TEXTS = list(raw.TEXTS.values())
THAI = "ฉันลืมรหัสผ่านของฉัน"


def vectors_of(server, name, **items):
    matrix = server.inference.Encode(pb.EncodeRequest(classifier=name, **items)).vectors
    return np.frombuffer(matrix.data, "<f4").reshape(matrix.rows, matrix.columns)


def test_texts_get_the_answers_of_their_vectors(server, client, text_classifier):
    result = client.classify_texts(text_classifier, TEXTS, top_k=3)
    assert (result.labels[:, 0].tolist(), list(result.warnings)) == (list(raw.TEXTS), [])
    by_vectors = client.classify(text_classifier, vectors_of(server, text_classifier, texts=TEXTS), top_k=3)
    np.testing.assert_allclose(result.probabilities, by_vectors.probabilities, atol=1e-6)


def test_images_are_classified_by_names_alone(client, image_classifier):
    colours = ["blue", "red", "yellow", "green"]
    result = client.classify_images(image_classifier, [raw.picture(colour, form="JPEG") for colour in colours])
    assert result.labels[:, 0].tolist() == colours


def test_a_classifier_says_which_encoder_it_has(client, text_classifier):
    classifier, encoder = client.get_classifier(text_classifier), client.prepare_encoder("text")
    assert (classifier.encoder, classifier.shared_space) == (f"text:{encoder.model}", True)
    assert (classifier.feature_width, classifier.prototype_width) == (384, 384)
    assert classifier.sample_encoder_digest == classifier.description_encoder_digest == encoder.digest != ""


def test_a_described_class_is_predictable_at_once_and_keeps_its_words(server, client):
    name = raw.live(server, raw.text_encoder(server), raw.TOPICS)
    words = ["a dog or a cat has run away", "insurance for a missing pet"]
    client.register_classes(name, {"pets": words})
    client.register_classes(name, ["opening_hours"])
    texts = ["my puppy is gone", "when do you open?"]
    assert client.classify_texts(name, texts).labels[:, 0].tolist() == ["pets", "opening_hours"]

    client.rename_class(name, "pets", "animals")
    *_, animals, hours = client.list_classes(name, with_prototypes=True)
    assert (animals.descriptions, hours.descriptions) == (words, [])
    mean = vectors_of(server, name, descriptions=words).mean(0)
    np.testing.assert_allclose(animals.prototype, mean / np.linalg.norm(mean), atol=1e-5)
    np.testing.assert_allclose(hours.prototype, vectors_of(server, name, descriptions=["opening hours"])[0], atol=1e-6)

    before = client.replace_prototypes(name, {"animals": np.ones(384)}).version - 1
    assert client.list_classes(name)[-2].descriptions == []  # they no longer describe its prototype
    client.roll_back_version(name, before)
    assert client.list_classes(name)[-2].descriptions == words


def test_labels_answer_as_registering_them_would_and_store_nothing(server, client):
    name, labels = raw.live(server, raw.text_encoder(server), raw.TOPICS), ["weather", "billing", "cooking", "weather"]
    texts = ["will it rain?", "how long do I boil an egg?", "I was charged twice"]
    result = client.classify_texts(name, texts, top_k=9, labels=labels)
    assert result.labels[:, 0].tolist() == ["weather", "cooking", "billing"]
    assert (client.get_classifier(name).class_count, result.version) == (3, 1)
    client.register_classes(name, ["weather", "cooking"])
    registered = client.classify_texts(name, texts, top_k=9, scope=labels)
    np.testing.assert_allclose(result.probabilities, registered.probabilities, atol=1e-4)


def test_a_stream_counts_rows_and_warnings_over_its_batch(server, text_classifier):
    def pieces(*texts):
        for index, piece in enumerate(texts):
            request = pb.ClassifyRequest(classifier=text_classifier, texts=piece)
            yield pb.ClassifyStreamRequest(request=request, continues_batch=index > 0)

    first, *_, last = server.inference.ClassifyStream(pieces(TEXTS, [TEXTS[0], THAI], [THAI], TEXTS))
    (warning,) = last.response.warnings
    assert not first.response.warnings and "2 of 9" in warning and "texts[4]" in warning
    with refused("INVALID_ARGUMENT", "texts[4]"):
        list(server.inference.ClassifyStream(pieces(TEXTS, ["fine", " "])))


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({}, "INVALID_ARGUMENT", "features, texts or images"),
        ({"texts": ["a"], "images": [b"a"]}, "INVALID_ARGUMENT", "keep one"),
        ({"texts": ["a"], "features": data.matrix(np.ones((1, 384)))}, "INVALID_ARGUMENT", "keep one"),
        ({"texts": ["a", "b" * (LONGEST_TEXT + 1)]}, "RESOURCE_EXHAUSTED", "texts[1]"),
        ({"images": [raw.picture("red")]}, "FAILED_PRECONDITION", "encodes texts"),
        ({"texts": ["a"], "labels": ["b", ""]}, "INVALID_ARGUMENT", "labels[1]"),
        ({"texts": ["a"], "labels": ["b"] * (MOST_LABELS_A_CALL + 1)}, "RESOURCE_EXHAUSTED", "labels"),
        ({"texts": ["a"], "labels": ["b"], "scope": {"group": "UNSEEN"}}, "INVALID_ARGUMENT", "labels and scope"),
    ],
    ids=range(8),
)
def test_bad_calls_with_texts(server, text_classifier, fields, code, words):
    with refused(code, words):
        server.inference.Classify(pb.ClassifyRequest(classifier=text_classifier, **fields))


def test_bad_calls_with_images(server, image_classifier):
    def classify(**fields):
        server.inference.Classify(pb.ClassifyRequest(classifier=image_classifier, **fields))

    whole = raw.picture("red")
    for bad in (b"not an image", whole[:200]):  # the second passes the check of its header
        with refused("INVALID_ARGUMENT", "images[2]"):
            classify(images=[whole, whole, bad, whole])
    with refused("RESOURCE_EXHAUSTED", str(MOST_IMAGES_A_MESSAGE)):
        classify(images=[whole] * (MOST_IMAGES_A_MESSAGE + 1))
    with refused("FAILED_PRECONDITION", "encodes images"):
        classify(texts=["red"])


def test_a_classifier_of_vectors_has_no_encoder(server, client, trained):
    with refused("FAILED_PRECONDITION", "no encoder for samples"):
        client.classify_texts(trained(), ["hello"])
    with refused("FAILED_PRECONDITION", "no encoder for descriptions"):
        client.register_classes(trained(), {"owl": "a night bird"})
    with refused("INVALID_ARGUMENT", "has 0 values"):
        server.classifiers.RegisterClasses(
            classifiers_pb.RegisterClassesRequest(classifier=trained(), classes=[{"name": "owl"}])
        )


def test_the_open_inference_protocol_takes_texts_and_images(server, text_classifier, image_classifier):
    def infer(name, tensor, items, shape, **options):
        values = np.array(items, object).reshape(shape)
        with triton.InferenceServerClient(server.address, channel_args=[("grpc.enable_http_proxy", 0)]) as client:
            return client.infer(
                name, [triton.InferInput(tensor, shape, "BYTES").set_data_from_numpy(values)], **options
            )

    def best(result):
        return [name.decode() for name in result.as_numpy("class_names")[result.as_numpy("probabilities").argmax(1)]]

    assert best(infer(text_classifier, "texts", TEXTS, [3])) == list(raw.TEXTS)
    assert best(infer(image_classifier, "images", [raw.picture("green")], [1, 1])) == ["green"]
    labels, top = {"labels": json.dumps(["weather", "login"])}, triton.InferRequestedOutput("probabilities", 1)
    assert best(infer(text_classifier, "texts", ["rain", TEXTS[2]], [2], parameters=labels)) == ["weather", "login"]
    result = infer(text_classifier, "texts", [TEXTS[2], THAI], [2], parameters=labels, outputs=[top])
    assert result.as_numpy("probabilities")[0, 0].endswith(b":1:login")
    assert "texts[1]" in json.loads(result.get_response().parameters["warnings"].string_param)[0]
    with pytest.raises(InferenceServerException, match=r"texts\[1\] is not UTF-8"):
        infer(text_classifier, "texts", [b"fine", b"\xff"], [2])


def test_an_export_can_hold_its_encoder(server, client, image_classifier, tmp_path):
    def export(**options):
        request = versions_pb2.ExportVersionRequest(classifier=image_classifier, **options)
        return b"".join(piece.data for piece in server.versions.ExportVersion(request))

    zipfile.ZipFile(io.BytesIO(export(with_encoder=True))).extractall(tmp_path)
    assert (tmp_path / "classifier.onnx").read_bytes() == export()
    assert digest_of(tmp_path / "encoder") == client.get_classifier(image_classifier).sample_encoder_digest
