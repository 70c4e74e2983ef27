"""A pack: one `.npz` with a whole data set."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.errors import ZslError
from zslclient.readers.dataset import (
    LISTS,
    Dataset,
    checked_indexes,
    checked_lists,
    checked_matrix,
    checked_names,
    flat,
)
from zslclient.readers.files import load_numpy, reading, required


def read_pack(path: Path) -> Dataset:
    with reading(path):
        if path.suffix.lower() == ".mat":
            raise ZslError("give the folder that holds res101.mat and att_splits.mat")
        arrays = load_numpy(path, "features", "labels", "class_names", "prototypes", "shared_space", *LISTS)
        if not isinstance(arrays, dict):
            raise ZslError("this is one array; give an .npz pack, with features, labels, classes and row lists")
        names = checked_names(required(arrays, "class_names"), "class_names")
        labels = _labels(flat(required(arrays, "labels"), "labels"), names)
        required(arrays, "trainval")
        return Dataset(
            checked_matrix(required(arrays, "features"), "features", len(labels), "label"),
            labels,
            names,
            checked_matrix(required(arrays, "prototypes"), "prototypes", len(names), "class"),
            checked_lists({key: arrays.get(key, np.empty(0)) for key in LISTS}, len(labels)),
            _flag(arrays.get("shared_space", np.array(False))),
        )


def _labels(values: NDArray[Any], names: list[str]) -> NDArray[np.int64]:
    if values.dtype.kind != "U":
        return checked_indexes(values, "labels", len(names))
    positions = {name: position for position, name in enumerate(names)}
    labels = np.array([positions.get(label.strip(), -1) for label in values.tolist()], np.int64)
    if len(unknown := np.flatnonzero(labels < 0)):
        raise ZslError(f"labels entry {unknown[0]} is {str(values[unknown[0]])!r}; add it to class_names, or mend it")
    return labels


def _flag(value: NDArray[Any]) -> bool:
    if value.size != 1 or value.item() not in (0, 1):
        raise ZslError("shared_space is not a boolean; save True or False")
    return bool(value.item())
