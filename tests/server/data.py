"""The data that the server's tests share, and ways to send it."""

import json
import uuid

import numpy as np
import onnxruntime

from tests.worlds import SMALL_GAN, make_world
from zslapi.v1 import classifiers_pb2, common_pb2

WORLD = make_world()
ROWS = WORLD.features[WORLD.test]
WIDTH, PROTOTYPE_WIDTH = WORLD.features.shape[1], WORLD.prototypes.shape[1]
ENDLESS_GAN = SMALL_GAN | {"epochs": 10_000, "iterations": 200}
RECIPES = {
    "gaussian": {"method": "gaussian"},
    "hars": {"method": "f-clswgan+hars", "settings": SMALL_GAN},
    "paper": {
        "method": "f-clswgan+hars",
        "preset": "paper-cub",
        "settings": SMALL_GAN
        | {"epochs": 9, "learning_rate": 3e-3, "batch_size": 64, "classification_weight": 1, "averaging": 0}
        | {"classifier_epochs": 12, "classifier_rate": 0.03, "synthetic_rows": 60, "zsl_synthetic_rows": 60},
    },
}
# The values that the search picks for this world. Giving them skips the search, which is most of a training's time.
QUICK_GAUSSIAN = {"prototype_scaling": "unit", "kernel_width": 2, "ridge": 0.03, "shrinkage": 0.5, "uncertainty": 0}
# A job that saves a checkpoint in each round, and lasts long enough to interrupt, without the seconds that torch takes.
MANY_ROUNDS = {"method": "gaussian+harst", "pool": "test", "settings": QUICK_GAUSSIAN | {"harst.rounds": 30}}
SLOW_GAN = {"method": "f-clswgan", "settings": SMALL_GAN | {"iterations": 60}}


def assert_resumed(steps):
    """A job that had started over would have reported its first step twice."""
    reported = [(step.stage, step.step) for step in steps]
    first = next((step for step in reported if "network" in step[0]), reported[0])
    assert reported.count(first) == 1


def with_quick_default(recipe):
    """A recipe that names no method trains `gaussian` with no search."""
    if "method" in recipe:
        return recipe
    return recipe | {"method": "gaussian", "settings": QUICK_GAUSSIAN | recipe.get("settings", {})}


def new_name():
    return f"Vögel/{uuid.uuid4().hex}"


def create(client, chosen=None):
    """A new classifier with the world's classes, or those of a mask."""
    name = new_name()
    client.create_classifier(name, WIDTH, PROTOTYPE_WIDTH, encoder="an encoder")
    client.register_classes(name, WORLD.classes(chosen))
    return name


def fill(client, chosen=None):
    """Like `create`, with those classes' samples."""
    name = create(client, chosen)
    client.upload_samples(name, WORLD.features[WORLD.trainval], WORLD.names(WORLD.trainval))
    for rows in (WORLD.test_seen, WORLD.test_unseen):
        if chosen is None or len(rows := rows[chosen[WORLD.labels[rows]]]):
            unseen = not WORLD.seen[WORLD.labels[rows[0]]]
            client.upload_samples(name, WORLD.features[rows], WORLD.names(rows), split="test", test_unseen=unseen)
    return name


def matrix(rows):
    return common_pb2.Matrix(rows=len(rows), columns=rows.shape[1], data=rows.astype("<f4").tobytes())


def upload_message(name, rows, finish=False, **fields):
    """By default, training rows of the first class."""
    fields = {"split": classifiers_pb2.SPLIT_TRAIN, "labels": [WORLD.class_names[0]] * len(rows)} | fields
    block = classifiers_pb2.SampleBlock(features=matrix(rows), **fields)
    return classifiers_pb2.UploadSamplesRequest(classifier=name, samples=block, finish=finish)


def noise(count, width=WIDTH):
    """Rows that no other test has stored, so that they share no chunk with any."""
    return np.random.default_rng().standard_normal((count, width), np.float32)


def probabilities(client, name, rows, class_names, scope="all"):
    """The server's answer, with a column for each of these names."""
    result = client.classify(name, rows, top_k=len(class_names), scope=scope)
    columns = {class_name: column for column, class_name in enumerate(class_names)}
    table = np.full(result.probabilities.shape, np.nan, np.float32)
    np.put_along_axis(table, np.vectorize(columns.__getitem__)(result.labels), result.probabilities, axis=1)
    return table


def run_export(content, rows):
    """The file's metadata, class names and probabilities, in plain ONNX Runtime."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    return metadata, json.loads(metadata["class_names"]), session.run(["probabilities"], {"features": rows})[0]


def unseen_accuracy(client, name):
    result = client.classify(name, WORLD.features[WORLD.test_unseen], scope="unseen")
    return 100 * np.mean(result.labels[:, 0] == WORLD.names(WORLD.test_unseen))


def answers_of(reply):
    """From a reply that ranks every class in scope: each class's probability for each row, by name."""
    indexes = np.frombuffer(reply.class_indexes, "<i4").reshape(-1, reply.top_k)
    table = np.take_along_axis(np.frombuffer(reply.probabilities, "<f4").reshape(indexes.shape), indexes.argsort(), 1)
    return dict(zip(reply.class_names, table.T, strict=True))


def assert_same_answers(found, expected):
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[name] for name in expected], list(expected.values()), atol=2e-4)
