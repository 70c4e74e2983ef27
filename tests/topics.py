"""Rows that gather round their classes' prototypes, in one space, so that `auto` trains on them in a moment."""

import uuid

import numpy as np

WIDTH, COUNT = 16, 10
NAMES = [f"topic {label}" for label in range(COUNT)]
PROTOTYPES = np.random.default_rng(0).standard_normal((COUNT, WIDTH)).astype(np.float32)


def draw(each, seed, labels=range(COUNT), noise=1.2):
    """Rows and their class names. At the usual noise, a model gets about 85% right."""
    chosen = np.tile(labels, each)
    rows = PROTOTYPES[chosen] + noise * np.random.default_rng(seed).standard_normal((len(chosen), WIDTH))
    return rows.astype(np.float32), np.array(NAMES, object)[chosen]


def ids_of(labels, each=60):
    """The ids that `create` gave to the rows of these classes."""
    return [str(row) for row in range(each * COUNT) if row % COUNT in labels]


def create(client, each=60, tests=0, guarded=True, noise=1.2):
    name = f"topics {uuid.uuid4().hex}"
    client.create_classifier(name, WIDTH, WIDTH, shared_space=True, guarded=guarded)
    client.register_classes(name, dict(zip(NAMES, PROTOTYPES, strict=True)))
    if each:
        client.upload_samples(name, *draw(each, 1, noise=noise), ids=ids_of(range(COUNT), each))
    if tests:
        client.upload_samples(name, *draw(tests, 2, noise=noise), split="test")
    return name


def add_wrong_rows(client, name):
    """So many rows of two classes, under two others, that they outweigh the right ones."""
    rows, _ = draw(250, 3, [0, 1])
    client.upload_samples(name, rows, NAMES[2:4] * 250)
