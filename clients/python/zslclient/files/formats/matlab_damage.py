"""Finds the damage in a version 5 MATLAB file on which SciPy would crash the process."""

import os
import struct
import zlib
from typing import BinaryIO

_MATRIX, _COMPRESSED = 14, 15
_VALUE_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_TEXT_CLASS, _SPARSE_CLASS, _NUMBER_CLASSES = 4, 5, range(6, 16)
_COMPLEX_FLAG = 0x800
_DIMENSION_BYTES = 4
_BLOCK_BYTES = 1 << 16


def check_variables(file: BinaryIO) -> None:
    """Raise an exception if one is damaged."""
    file.seek(126)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    while len(head := file.read(tag.size)) == tag.size:
        kind, size = tag.unpack(head)
        end = file.tell() + size
        if kind == _COMPRESSED:
            _check_checksum(file, end)
        elif kind == _MATRIX:
            file.seek(-tag.size, os.SEEK_CUR)
            _check_types(file, end, tag)
        else:
            raise ValueError("a variable does not start where the last one ends")
        file.seek(end)
    file.seek(0)


def _check_checksum(file: BinaryIO, end: int) -> None:
    """SciPy parses a compressed variable before it reaches the checksum."""
    stream = zlib.decompressobj()
    while block := file.read(min(end - file.tell(), _BLOCK_BYTES)):
        stream.decompress(block)


def _check_types(file: BinaryIO, end: int, tag: struct.Struct) -> None:
    """Where SciPy expects values, it looks their type up in a table with no check. A cell's matrices follow inline."""
    expected = 0  # elements that must hold values
    while expected or file.tell() < end:
        kind, size = tag.unpack(file.read(tag.size))
        if kind == _MATRIX and not expected:
            expected = _begin_matrix(file, tag) if size else 0
        elif kind & 0xFFFF in _VALUE_TYPES:
            expected = max(expected - 1, 0)
            if not kind >> 16:  # or else the tag itself holds the values
                file.seek(size + -size % tag.size, os.SEEK_CUR)
        else:
            raise ValueError("an element has an unknown type")


def _begin_matrix(file: BinaryIO, tag: struct.Struct) -> int:
    """Read its flags. Return how many elements follow: its shape, its name, any indices, and its values."""
    _, (flags, _), (shape_kind, shape_size) = tag.iter_unpack(file.read(3 * tag.size))
    file.seek(-tag.size, os.SEEK_CUR)
    matrix_class, parts = flags & 0xFF, 2 if flags & _COMPLEX_FLAG else 1
    if matrix_class == _TEXT_CLASS and (shape_kind >> 16 or shape_size) < _DIMENSION_BYTES:
        raise ValueError("a text has no shape")
    if matrix_class == _SPARSE_CLASS:
        return 4 + parts
    return 2 + (parts if matrix_class == _TEXT_CLASS or matrix_class in _NUMBER_CLASSES else 0)
