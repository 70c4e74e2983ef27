"""The folder layout of Xian et al.'s benchmark: MATLAB files with one item a column, counted from 1."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray

from zslclient.errors import ZslError
from zslclient.readers.dataset import LISTS, Dataset, check_prototypes, checked_indexes, checked_lists, checked_matrix
from zslclient.readers.files import Arrays, parsing, reading, required
from zslclient.readers.names import checked_names

_LIST_KEYS = [f"{key}_loc" for key in LISTS]
_HDF5_VERSION = 2


def read_xlsa17(folder: Path) -> Dataset:
    split_file, feature_file = folder / "att_splits.mat", folder / "res101.mat"
    for path in (split_file, feature_file):
        if not path.is_file():
            raise ZslError(f"{folder} has no {path.name}; give a folder with both res101.mat and att_splits.mat")
    with reading(split_file):
        splits = _load(split_file, "att", "allclasses_names", *_LIST_KEYS)
        attributes = np.atleast_2d(required(splits, "att"))
        names = _names(splits.get("allclasses_names"), attributes.shape[1])
        prototypes = checked_matrix(attributes, "att", len(names), "class", matlab=True)
        check_prototypes(names, prototypes)
    with reading(feature_file):
        arrays = _load(feature_file, "features", "labels")
        labels = checked_indexes(required(arrays, "labels"), "labels", len(names), first=1)
        features = checked_matrix(required(arrays, "features"), "features", len(labels), "label", matlab=True)
    with reading(split_file):
        # Without names, only the labels tell how many classes there are.
        if "allclasses_names" not in splits and len(attributes) == labels.max(initial=0) + 1 != len(names):
            raise ZslError(f"att has shape {attributes.shape}, but the labels end at {len(attributes)}; transpose it")
        lists = checked_lists({key: required(splits, key) for key in _LIST_KEYS}, len(labels), first=1)
    return Dataset(features, labels, names, prototypes, lists, shared_space=False)


def _load(path: Path, *keys: str) -> Arrays:
    with path.open("rb") as file, parsing("this is not a whole MATLAB file; download or save it again"):
        if scipy.io.matlab.matfile_version(file)[0] == _HDF5_VERSION:
            raise ZslError("this is a MATLAB v7.3 file; save it again with the option -v7")
        content = scipy.io.loadmat(file, variable_names=keys)
        found = {key: content[key] for key in keys if key in content}
        return {key: value.toarray() if scipy.sparse.issparse(value) else value for key, value in found.items()}


def _names(cells: NDArray[Any] | None, count: int) -> list[str]:
    if cells is None:
        return [f"class_{number}" for number in range(1, count + 1)]
    return checked_names(["".join(map(str, np.ravel(cell))) for cell in cells.ravel()], "allclasses_names", first=1)
