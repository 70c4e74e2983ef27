"""A pack: one `.npz` with a whole data set."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslclient.errors import ZslError
from zslclient.files.formats import is_table
from zslclient.files.formats.npy import open_numpy, required, texts_of
from zslclient.files.readers.classes import class_arrays
from zslclient.files.readers.dataset import LISTS, Dataset, checked_indexes, checked_lists, checked_matrix


def read_pack(path: Path) -> Dataset:
    if path.suffix.lower() == ".mat":
        raise ZslError(f"{path}: this is one MATLAB file; give the folder that holds res101.mat and att_splits.mat")
    if is_table(path):
        raise ZslError(f"{path}: this is a table, not a pack; give it as --samples, and the classes as --classes")
    with open_numpy(path) as arrays:
        if isinstance(arrays, np.ndarray):
            raise ZslError("this is one array; give an .npz pack, with features, labels, classes and row lists")
        names, prototypes = class_arrays(arrays)
        labels = _labels(required(arrays, "labels"), names)
        features = checked_matrix(required(arrays, "features"), "features", len(labels), "label")
        lists = {key: required(arrays, key) if key in arrays or key == "trainval" else np.empty(0) for key in LISTS}
        shared_space = "shared_space" in arrays and _flag(required(arrays, "shared_space"))
        return Dataset(features, labels, names, prototypes, checked_lists(lists, len(labels)), shared_space)


def _labels(values: np.ndarray, names: list[str]) -> NDArray[np.int64]:
    if values.dtype.kind not in "SU":
        return checked_indexes(values, "labels", len(names))
    positions, texts = {name: position for position, name in enumerate(names)}, texts_of(values, "labels")
    labels = np.array([positions.get(text, -1) for text in texts], np.int64)
    if len(unknown := np.flatnonzero(labels < 0)):
        raise ZslError(f"labels entry {unknown[0]} is {texts[unknown[0]]!r}; add it to class_names, or mend it")
    return labels


def _flag(value: np.ndarray) -> bool:
    if value.size != 1 or value.item() not in (0, 1):
        raise ZslError("shared_space is not a boolean; save True or False")
    return bool(value.item())
