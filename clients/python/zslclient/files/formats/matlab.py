"""MATLAB files: version 5, which `save` writes by default, and 7.3, which is HDF5."""

import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from zslclient.files.errors import parsing
from zslclient.files.formats.npy import Arrays

_VERSION_5, _HDF5_VERSION = 1, 2
_MATRIX, _COMPRESSED = 14, 15
_BLOCK_BYTES = 1 << 16


def read_matlab(path: Path, *keys: str) -> Arrays:
    """Return the named variables that the file has, or all if none is named. Text comes as an array of strings."""
    import scipy.io
    import scipy.sparse

    with path.open("rb") as file, parsing("this is not a whole MATLAB file; download or save it again"):
        if (version := scipy.io.matlab.matfile_version(file)[0]) == _HDF5_VERSION:
            return _read_hdf5(path, keys)
        if version == _VERSION_5:
            _verify_checksums(file)
        content = scipy.io.loadmat(file, variable_names=keys or None)
        found = {key: value for key, value in content.items() if not key.startswith("__")}
        return {key: value.toarray() if scipy.sparse.issparse(value) else _plain(value) for key, value in found.items()}


def _verify_checksums(file: BinaryIO) -> None:
    """SciPy parses a compressed variable before it reaches the checksum, and may crash the process on a damaged one."""
    file.seek(126)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    while len(head := file.read(tag.size)) == tag.size:
        kind, size = tag.unpack(head)
        if kind not in (_MATRIX, _COMPRESSED):
            raise ValueError("a variable does not start where the last one ends")
        end, stream = file.tell() + size, zlib.decompressobj()
        while kind == _COMPRESSED and (block := file.read(min(end - file.tell(), _BLOCK_BYTES))):
            stream.decompress(block)
        file.seek(end)
    file.seek(0)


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
            return scipy.sparse.csc_array((node["data"][()], node["ir"][()], node["jc"][()]), shape).toarray()
        values, kind = node[()].T, node.attrs.get("MATLAB_class")
        if kind == b"char":
            return np.array([line.astype("<u2").tobytes().decode("utf-16-le") for line in values])
        if kind == b"cell":
            return np.array(["".join(map(str, value_of(file[reference]).ravel())) for reference in values.ravel()])
        return values.astype(bool) if kind == b"logical" else values

    with h5py.File(path, "r") as file:
        return {key: value_of(file[key]) for key in keys or file if key in file and not key.startswith("#")}
