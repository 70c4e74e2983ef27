"""A data set as read from a file, and the checks that every format shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import LARGEST_VALUE
from zslclient.arguments import float32, numbers
from zslclient.errors import ZslError
from zslclient.files.formats.npy import flat

LISTS = ("trainval", "test_seen", "test_unseen")
_CHECKED_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Dataset:
    features: np.ndarray
    labels: NDArray[np.int64]
    class_names: list[str]
    prototypes: np.ndarray
    lists: Mapping[str, NDArray[np.int64]]  # the row numbers of each split in LISTS, and perhaps of "unlabeled"
    shared_space: bool
    ids: Sequence[str] = ()
    feature_names: Sequence[str] = ()
    attribute_names: Sequence[str] = ()
    encoder: str = ""
    trained_before: frozenset[int] = frozenset()  # the classes that earlier imports gave training rows
    notes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> dict[str, np.ndarray]:
        """The prototypes by name. Classes that the classifier already has come last, and may have none here."""
        return dict(zip(self.class_names, self.prototypes, strict=False))


def checked_matrix(values: np.ndarray, key: str, count: int, item: str, matlab: bool = False) -> np.ndarray:
    """Return a matrix with a row for each of `count` items. MATLAB files have a column for each, and count from 1."""
    matrix = numbers(values.T if matlab else values, key)
    if matrix.ndim != 2 or len(matrix) != count or matrix.shape[1] == 0:
        advice = f"give a matrix with one {'column' if matlab else 'row'} for each {item}"
        if matrix.ndim == 2 and matrix.shape[1] == count:
            advice = "transpose it"
        raise ZslError(f"{key} has shape {values.shape}, but the {item} count is {count}; {advice}")
    for start in range(0, count, _CHECKED_ROWS):
        usable = np.abs(float32(matrix[start : start + _CHECKED_ROWS])) <= LARGEST_VALUE
        if not usable.all():
            row, column = np.argwhere(~usable)[0] + (start, 0)
            value = matrix[row, column]
            place = f"row {column + 1}, column {row + 1}" if matlab else f"row {row}, column {column}"
            advice = f"replace it with a finite number within ±{LARGEST_VALUE:g}"
            raise ZslError(f"{key} {place} is {'NaN' if np.isnan(value) else value}; {advice}")
    return matrix


def check_prototypes(names: Sequence[str], prototypes: np.ndarray) -> None:
    if len(zero := np.flatnonzero(~float32(prototypes).any(axis=1))):
        raise ZslError(f"the prototype of class {names[zero[0]]!r} is all zeros; give it a non-zero value")


def checked_indexes(values: np.ndarray, key: str, count: int, first: int = 0) -> NDArray[np.int64]:
    """Return positions among `count` things, which count from `first` in the file and from 0 in the result."""
    indexes = numbers(flat(values, key), key).astype(np.float64)
    wrong = (indexes != np.floor(indexes)) | (indexes < first) | (indexes >= count + first)
    if wrong.any():
        entry = int(wrong.argmax())
        advice = f"give whole numbers from {first} to {count + first - 1}, since this format counts from {first}"
        raise ZslError(f"{key} entry {entry + first} is {indexes[entry]:.15g}; {advice}")
    return indexes.astype(np.int64) - first


def checked_lists(lists: Mapping[str, np.ndarray], row_count: int, first: int = 0) -> dict[str, NDArray[np.int64]]:
    """Return each split's rows. `lists` holds row numbers or a mask for each of LISTS, under the file's keys."""
    keys, checked = list(lists), {}
    owners = np.full(row_count, -1)
    for index, (key, values) in enumerate(lists.items()):
        if values.dtype == bool and values.size != row_count:
            raise ZslError(f"{key} is a mask of {values.size} values; give one for each of the {row_count} rows")
        if values.dtype == bool:
            rows = np.flatnonzero(flat(values, key))
        else:
            rows = checked_indexes(values, key, row_count, first)
        if len(repeated := np.flatnonzero(np.bincount(rows) > 1)):
            raise ZslError(f"{key} lists row {repeated[0] + first} twice; list it once, or save a mask as booleans")
        if len(taken := rows[owners[rows] >= 0]):
            raise ZslError(f"row {taken[0] + first} is in both {keys[owners[taken[0]]]} and {key}; keep it in one")
        owners[rows], checked[LISTS[index]] = index, rows
    return checked
