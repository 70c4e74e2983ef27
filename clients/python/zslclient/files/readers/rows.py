"""A file of feature rows, to classify or to store."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.errors import ZslError
from zslclient.files.formats.matlab import read_matlab
from zslclient.files.formats.npy import Arrays, open_numpy, reading, required
from zslclient.files.names import checked_names, texts_of
from zslclient.files.readers.dataset import checked_matrix, flat
from zslclient.files.tables.cells import text_of
from zslclient.transport.to_wire import float32, rows_of

_HASHED_ROWS = 1024
_FILE_NAME_CHARACTERS = 100
_DIGEST_CHARACTERS = 8


def read_rows_and_ids(path: Path, to_store: bool = True) -> tuple[NDArray[Any], list[str]]:
    """The ids are those that an `.npz` gives, or none. Only rows that are to be stored need sound ones."""
    with _opened(path) as content:
        rows = rows_of(_array(content, "features"))
        if isinstance(content, np.ndarray) or "ids" not in content:
            return rows, []
        if not to_store:
            with suppress(ZslError):
                ids = texts_of(required(content, "ids"), "ids")
                if len(ids) == len(rows) and all(map(str.isprintable, ids)):
                    return rows, ids
            return rows, []
        ids = texts_of(required(content, "ids"), "ids")
        if len(ids) != len(rows):
            raise ZslError(f"ids has {len(ids)} entries; give one for each of the {len(rows)} rows")
        return rows, checked_names(ids, "ids", item="row")


def read_rows_with_ids(path: Path) -> tuple[NDArray[Any], list[str]]:
    """The ids are the file's own, or else its name, a digest and the row's number.

    The digest keeps two files of one name from replacing each other's rows.
    """
    rows, ids = read_rows_and_ids(path)
    with reading(path):
        if len(rows) == 0:
            raise ZslError("there are no rows; give at least one")
        checked_matrix(rows, "features", len(rows), "row")
    if ids:
        return rows, ids
    file_name = re.sub(r"[^\w.-]", "_", path.name)[:_FILE_NAME_CHARACTERS]
    prefix = f"{file_name}:{digest(rows)[:_DIGEST_CHARACTERS]}"
    return rows, [f"{prefix}:{row}" for row in range(len(rows))]


def read_label_array(path: Path) -> list[str]:
    """A number is a class's name, and never its position."""
    with _opened(path) as content:
        labels = _array(content, "labels")
        if labels.dtype.kind in "SU":
            return texts_of(labels, "labels")
        return list(map(text_of, flat(labels, "labels").tolist()))


def digest(rows: NDArray[Any]) -> str:
    hashed = hashlib.sha256()
    for start in range(0, len(rows), _HASHED_ROWS):
        hashed.update(float32(rows[start : start + _HASHED_ROWS]).tobytes())
    return hashed.hexdigest()[:16]


@contextmanager
def _opened(path: Path) -> Iterator[NDArray[Any] | Arrays]:
    if path.suffix.lower() == ".mat":
        with reading(path):
            yield read_matlab(path)
    else:
        with open_numpy(path) as content:
            yield content


def _array(content: NDArray[Any] | Arrays, key: str) -> NDArray[Any]:
    if isinstance(content, np.ndarray):
        return content
    return required(content, next(iter(content)) if len(content) == 1 else key)
