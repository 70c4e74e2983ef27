"""APR and AMR, from HardBoost: how far a model's mistakes follow the prototypes' similarity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_DEPTH = 2
_COMPARED_ROWS = 256


@dataclass(frozen=True)
class Agreement:
    k: int
    apr: float  # the share of a class's k commonest mistakes that are among its k nearest classes
    amr: float  # the share of a class's errors that land on its k nearest classes


def prototype_agreement(confusion: np.ndarray | csr_array, prototypes: np.ndarray) -> list[Agreement]:
    """Average APR and AMR, for k = 1 and 2, over the classes that have errors. A row of `confusion` is a true class."""
    errors = csr_array(confusion).tolil()
    errors.setdiag(0)
    erring = np.flatnonzero([len(row) for row in errors.rows])
    if len(erring) == 0:
        return []
    nearest, found = _nearest(directions_of(prototypes), erring), []
    for k in range(1, _DEPTH + 1):
        overlaps, shares = [], []
        for row, near in zip(erring, nearest[:, :k], strict=True):
            counts, is_near = np.array(errors.data[row]), np.isin(errors.rows[row], near)
            overlaps.append(is_near[np.argsort(-counts, kind="stable")[:k]].sum() / k)
            shares.append(counts[is_near].sum() / counts.sum())
        found.append(Agreement(k, float(np.mean(overlaps)), float(np.mean(shares))))
    return found


def directions_of(prototypes: np.ndarray) -> NDArray[np.float32]:
    lengths = np.linalg.norm(prototypes.astype(np.float64), axis=1, keepdims=True)
    return (prototypes / lengths).astype(np.float32)


def _nearest(directions: NDArray[np.float32], chosen: NDArray[np.int64]) -> NDArray[np.int64]:
    nearest = np.empty((len(chosen), _DEPTH), np.int64)
    for start in range(0, len(chosen), _COMPARED_ROWS):
        block = slice(start, start + _COMPARED_ROWS)
        taken = chosen[block]
        similarity = directions[taken] @ directions.T
        for place in range(_DEPTH):
            np.put_along_axis(similarity, taken[:, None], -np.inf, axis=1)
            nearest[block, place] = taken = similarity.argmax(axis=1)
    return nearest
