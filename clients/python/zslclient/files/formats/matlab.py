"""MATLAB files: version 5, which `save` writes by default, and 7.3, which is HDF5."""

from pathlib import Path
from typing import Any

import numpy as np

from zslclient.files.errors import parsing
from zslclient.files.formats.matlab_damage import check_variables
from zslclient.files.formats.npy import Arrays

_VERSION_5, _HDF5_VERSION = 1, 2


def read_matlab(path: Path, *keys: str) -> Arrays:
    """Return the named variables that the file has, or all if none is named. Text comes as an array of strings."""
    import scipy.io
    import scipy.sparse

    with path.open("rb") as file, parsing("this is not a whole MATLAB file; download or save it again"):
        if (version := scipy.io.matlab.matfile_version(file)[0]) == _HDF5_VERSION:
            return _read_hdf5(path, keys)
        if version == _VERSION_5:
            check_variables(file)
        content = scipy.io.loadmat(file, variable_names=keys or None)
        found = {key: value for key, value in content.items() if not key.startswith("__")}
        return {key: _dense(value) if scipy.sparse.issparse(value) else _plain(value) for key, value in found.items()}


def _dense(matrix: Any) -> np.ndarray:
    """SciPy would write wherever a damaged index points, and its own check passes any matrix that seems empty."""
    (columns := matrix.tocsc()).check_format(full_check=True)
    if (np.diff(columns.indptr) < 0).any():
        raise ValueError("a sparse matrix's columns are out of order")
    return np.asarray(columns.toarray())


def _plain(value: np.ndarray) -> np.ndarray:
    """A cell array's entries become strings."""
    if value.dtype != object:
        return value
    return np.array(["".join(map(str, np.ravel(cell))) for cell in value.ravel()]).reshape(value.shape)


def _read_hdf5(path: Path, keys: tuple[str, ...]) -> Arrays:
    """HDF5 sees MATLAB's matrices transposed, its text as UTF-16 numbers, and its cells as references."""
    import h5py
    import scipy.sparse

    def value_of(node: Any) -> np.ndarray:
        if node.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        if "MATLAB_sparse" in node.attrs:
            shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
            return _dense(scipy.sparse.csc_array((node["data"][()], node["ir"][()], node["jc"][()]), shape))
        values, kind = node[()].T, node.attrs.get("MATLAB_class")
        if kind == b"char":
            return np.array([line.astype("<u2").tobytes().decode("utf-16-le") for line in values])
        if kind == b"cell":
            return np.array(["".join(map(str, value_of(file[reference]).ravel())) for reference in values.ravel()])
        return values.astype(bool) if kind == b"logical" else values

    with h5py.File(path, "r") as file:
        return {key: value_of(file[key]) for key in keys or file if key in file and not key.startswith("#")}
