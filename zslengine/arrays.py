"""Array types, and the few operations that every method shares."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indexes = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

# Its square is still a normal float32, so a row of zeros stays zero instead of turning NaN.
SMALLEST_NORM = 1e-18
_FEW_COLUMNS = 5
_BLOCK_VALUES = 1 << 19


def unit_rows(rows: Floats) -> Floats:
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.maximum(norms, SMALLEST_NORM)


def log_sum_exp(logits: Floats) -> Floats:
    """Return one value for each row."""
    top = logits.max(axis=1)
    return top + np.log(np.exp(logits - top[:, None]).sum(axis=1))


def softmax(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def top_columns(values: Floats, count: int) -> Indexes:
    """Return the columns of each row's `count` largest values, the largest first."""
    if count == 1:
        return values.argmax(axis=1)[:, None]
    if count <= _FEW_COLUMNS:  # this is several times quicker than partitioning, above all when values tie
        left, best = np.maximum(values, np.finfo(values.dtype).min), np.empty((len(values), count), np.int64)
        for place in range(count):
            best[:, place] = left.argmax(axis=1)
            left[np.arange(len(left)), best[:, place]] = -np.inf
        return best
    candidates = np.sort(np.argpartition(-values, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(values, candidates, axis=1), axis=1, kind="stable")
    return np.take_along_axis(candidates, order, axis=1)


def class_balanced_weights(labels: Indexes) -> Floats:
    """Return weights that sum to one, and turn a sum over rows into a mean over classes."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return 1 / (counts[inverse] * len(counts))


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut `rows` into slices, so that temporary arrays of `width` columns stay small."""
    step = max(64, _BLOCK_VALUES // max(width, 1))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))


def arrays_in(part: object) -> Iterator[NDArray[Any]]:
    """Yield the arrays in a model, or in any part of one. Tuples of names, which can be long, are skipped."""
    if isinstance(part, np.ndarray):
        yield part
    elif is_dataclass(part):
        for field in fields(part):
            yield from arrays_in(getattr(part, field.name))
    elif isinstance(part, tuple) and part and not isinstance(part[0], str):
        for item in part:
            yield from arrays_in(item)


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """Each purpose has a separate stream, so that switching one step on does not change another step's draws."""
    return np.random.default_rng([seed, *purpose.encode()])
