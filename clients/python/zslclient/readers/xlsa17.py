"""The folder layout of Xian et al.'s benchmark: MATLAB files with one item a column, counted from 1."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from zslclient.errors import ZslError
from zslclient.readers.dataset import LISTS, Dataset, checked_indexes, checked_lists, checked_matrix, distinct
from zslclient.readers.files import reading, required

_LIST_KEYS = [f"{key}_loc" for key in LISTS]


def read_xlsa17(folder: Path) -> Dataset:
    split_file, feature_file = folder / "att_splits.mat", folder / "res101.mat"
    for path in (split_file, feature_file):
        if not path.is_file():
            raise ZslError(f"{folder} has no {path.name}; give a folder with both res101.mat and att_splits.mat")
    with reading(split_file):
        splits = _load(split_file, "att", "allclasses_names", *_LIST_KEYS)
        attributes = required(splits, "att").T
        names = _names(splits.get("allclasses_names"), len(attributes))
        prototypes = checked_matrix(attributes, "att (transposed)", len(names), "class", first=1)
    with reading(feature_file):
        arrays = _load(feature_file, "features", "labels")
        labels = checked_indexes(required(arrays, "labels"), "labels", len(names), first=1)
        features = checked_matrix(
            required(arrays, "features").T, "features (transposed)", len(labels), "label", first=1
        )
    with reading(split_file):
        lists = checked_lists({key: required(splits, key) for key in _LIST_KEYS}, len(labels), first=1)
    return Dataset(features, labels, names, prototypes, lists, shared_space=False)


def _load(path: Path, *keys: str) -> dict[str, NDArray[Any]]:
    try:
        return dict(scipy.io.loadmat(path, variable_names=keys))
    except NotImplementedError:
        raise ZslError("this is a MATLAB v7.3 file; save it again with the option -v7") from None
    except (scipy.io.matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error):
        raise ZslError("this is not a whole MATLAB file; download or save it again") from None


def _names(cells: NDArray[Any] | None, count: int) -> list[str]:
    if cells is None:
        return [f"class_{number}" for number in range(1, count + 1)]
    return distinct(["".join(map(str, np.ravel(cell))) for cell in cells.ravel()], "allclasses_names")
