"""A data set as read from a file, and the checks that every format shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import LARGEST_VALUE
from zslclient.encoding import float32, numbers
from zslclient.errors import ZslError

LISTS = ("trainval", "test_seen", "test_unseen")
_CHECKED_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Dataset:
    features: NDArray[Any]
    labels: NDArray[np.int64]
    class_names: list[str]
    prototypes: NDArray[Any]
    lists: Mapping[str, NDArray[np.int64]]  # the rows of each of LISTS
    shared_space: bool

    @property
    def classes(self) -> dict[str, NDArray[Any]]:
        return dict(zip(self.class_names, self.prototypes, strict=True))


def checked_matrix(values: NDArray[Any], key: str, count: int, item: str, first: int = 0) -> NDArray[Any]:
    """A matrix with a row for each of `count` items. `first` is the number that the format gives the first one."""
    matrix = numbers(values, key)
    if matrix.ndim != 2 or len(matrix) != count or matrix.shape[1] == 0:
        cure = "transpose it" if matrix.ndim == 2 and matrix.shape[1] == count else f"give one vector for each {item}"
        raise ZslError(f"{key} has shape {matrix.shape}, but the {item} count is {count}; {cure}")
    for start in range(0, count, _CHECKED_ROWS):
        usable = np.abs(float32(matrix[start : start + _CHECKED_ROWS])) <= LARGEST_VALUE
        if not usable.all():
            row, column = np.argwhere(~usable)[0]
            value = matrix[start + row, column]
            raise ZslError(
                f"{key} row {start + row + first}, column {column + first} is {'NaN' if np.isnan(value) else value}; "
                f"replace it with a finite number within ±{LARGEST_VALUE:g}"
            )
    return matrix


def flat(values: NDArray[Any], key: str) -> NDArray[Any]:
    if sum(length > 1 for length in values.shape) > 1:
        raise ZslError(f"{key} has shape {values.shape}; give a plain list")
    return values.ravel()


def checked_indexes(values: NDArray[Any], key: str, count: int, first: int = 0) -> NDArray[np.int64]:
    """Positions among `count` things, counted from `first` in the file and from 0 in the result."""
    indexes = numbers(flat(values, key), key).astype(np.float64)
    wrong = (indexes != np.floor(indexes)) | (indexes < first) | (indexes >= count + first)
    if wrong.any():
        entry = int(wrong.argmax())
        raise ZslError(
            f"{key} entry {entry + first} is {indexes[entry]:.15g}; "
            f"give whole numbers from {first} to {count + first - 1}, since this format counts from {first}"
        )
    return indexes.astype(np.int64) - first


def checked_lists(lists: Mapping[str, NDArray[Any]], row_count: int, first: int = 0) -> dict[str, NDArray[np.int64]]:
    """`lists` has the file's own key for each of LISTS, in that order. A list may also be a boolean mask."""
    keys, checked = list(lists), {}
    owners = np.full(row_count, -1)
    for index, (key, values) in enumerate(lists.items()):
        if values.dtype == bool and values.size != row_count:
            raise ZslError(f"{key} is a mask of {values.size} values; give one for each of the {row_count} rows")
        rows = np.flatnonzero(values) if values.dtype == bool else checked_indexes(values, key, row_count, first)
        if len(repeated := np.flatnonzero(np.bincount(rows) > 1)):
            raise ZslError(f"{key} lists row {repeated[0] + first} twice; list it once")
        if len(taken := rows[owners[rows] >= 0]):
            raise ZslError(f"row {taken[0] + first} is in both {keys[owners[taken[0]]]} and {key}; keep it in one")
        owners[rows], checked[LISTS[index]] = index, rows
    return checked


def checked_names(values: NDArray[Any], key: str) -> list[str]:
    values = flat(values, key)
    try:
        text = np.strings.decode(values) if values.dtype.kind == "S" else values
    except UnicodeDecodeError:
        raise ZslError(f"{key} holds bytes that are not UTF-8; save it as text") from None
    return distinct([str(name) for name in text.tolist()], key)


def distinct(names: list[str], key: str) -> list[str]:
    """The names without stray spaces."""
    stripped = [name.strip() for name in names]
    met: set[str] = set()
    for position, name in enumerate(stripped):
        if not name or name in met:
            problem = f"has {name!r} twice" if name else f"has an empty name, at position {position}"
            raise ZslError(f"{key} {problem}; give each class a name of its own")
        met.add(name)
    if not met:
        raise ZslError(f"{key} is empty; give at least one class")
    return stripped
