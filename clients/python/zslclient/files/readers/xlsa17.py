"""The folder layout of Xian et al.'s benchmark: MATLAB files with one item a column, counted from 1."""

from pathlib import Path

import numpy as np

from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.files.formats.matlab import read_matlab
from zslclient.files.formats.npy import Arrays, required
from zslclient.files.names import checked_names
from zslclient.files.readers.dataset import (
    LISTS,
    Dataset,
    check_prototypes,
    checked_indexes,
    checked_lists,
    checked_matrix,
)

_LIST_KEYS = [f"{key}_loc" for key in LISTS]


def read_xlsa17(folder: Path) -> Dataset:
    split_file, feature_file = folder / "att_splits.mat", folder / "res101.mat"
    for path in (split_file, feature_file):
        if not path.is_file():
            raise ZslError(f"{folder} has no {path.name}; give a folder with both res101.mat and att_splits.mat")
    with reading(split_file):
        splits = read_matlab(split_file, "att", "allclasses_names", *_LIST_KEYS)
        names, prototypes = _classes(splits)
    with reading(feature_file):
        arrays = read_matlab(feature_file, "features", "labels")
        labels = checked_indexes(required(arrays, "labels"), "labels", len(names), first=1)
        features = checked_matrix(required(arrays, "features"), "features", len(labels), "label", matlab=True)
    with reading(split_file):
        # Without names, only the labels tell how many classes there are.
        if "allclasses_names" not in splits and prototypes.shape[1] == labels.max(initial=0) + 1 != len(names):
            raise ZslError(
                f"att has shape {prototypes.T.shape}, but the labels end at {labels.max() + 1}; transpose it"
            )
        lists = checked_lists({key: required(splits, key) for key in _LIST_KEYS}, len(labels), first=1)
    return Dataset(features, labels, names, prototypes, lists, shared_space=False)


def read_attributes(path: Path) -> tuple[list[str], np.ndarray]:
    """Read the classes of an `att_splits.mat`."""
    with reading(path):
        return _classes(read_matlab(path, "att", "allclasses_names"))


def _classes(splits: Arrays) -> tuple[list[str], np.ndarray]:
    attributes = np.atleast_2d(required(splits, "att"))
    names = [f"class_{number}" for number in range(1, attributes.shape[1] + 1)]
    if "allclasses_names" in splits:
        names = checked_names(list(map(str, splits["allclasses_names"].ravel())), "allclasses_names", first=1)
    prototypes = checked_matrix(attributes, "att", len(names), "class", matlab=True)
    check_prototypes(names, prototypes)
    return names, prototypes
