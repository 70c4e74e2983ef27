"""Made-up data of the papers' size. Speed depends on a model's shape, and not on what it has learnt."""

from collections.abc import Iterator

import numpy as np

from zslclient import Client
from zslengine.arrays import Floats

WIDTH, PROTOTYPE_WIDTH, CLASSES, SEEN = 2048, 312, 200, 150
CLASS_NAMES = [f"class {index}" for index in range(CLASSES)]
_BLOCK_ROWS = 5000

_random = np.random.default_rng(0)
PROTOTYPES = _random.random((CLASSES, PROTOTYPE_WIDTH), np.float32)
_MEANS = (PROTOTYPES - 0.5) @ _random.standard_normal((PROTOTYPE_WIDTH, WIDTH), np.float32)


def blocks_of_rows(count: int) -> Iterator[Floats]:
    """Row r is of class r modulo `SEEN`."""
    random = np.random.default_rng(1)
    for start in range(0, count, _BLOCK_ROWS):
        means = _MEANS[np.arange(start, min(start + _BLOCK_ROWS, count)) % SEEN]
        yield np.maximum(means + 5 * random.standard_normal(means.shape, np.float32), 0)


def rows(count: int) -> Floats:
    return np.concatenate(list(blocks_of_rows(count)))


def fill(client: Client, name: str, count: int = 12 * SEEN) -> None:
    client.create_classifier(name, WIDTH, PROTOTYPE_WIDTH)
    client.register_classes(name, dict(zip(CLASS_NAMES, PROTOTYPES, strict=True)))
    client.upload_samples(name, rows(count), [CLASS_NAMES[row % SEEN] for row in range(count)])
