"""A file of feature rows, to classify or to store."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from zslclient.arguments import float32, rows_of
from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.files.formats.matlab import read_matlab
from zslclient.files.formats.npy import Arrays, flat, open_numpy, required, texts_of
from zslclient.files.names import checked_names
from zslclient.files.readers.dataset import checked_matrix
from zslclient.files.tables.cells import text_of

_HASHED_ROWS = 1024
_FILE_NAME_CHARACTERS = 100
_DIGEST_CHARACTERS = 8


def read_rows_and_ids(path: Path, to_store: bool = True) -> tuple[np.ndarray, list[str]]:
    """Return the rows, and the ids that an `.npz` gives. Faulty ids are dropped, or refused if `to_store` is set."""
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


def read_rows_to_upload(path: Path) -> tuple[np.ndarray, list[str]]:
    """Return the rows to store, and their ids. A made-up id holds a digest, so two files of one name share none."""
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
    """Read labels from an array. A number is a class's name, and never its position."""
    with _opened(path) as content:
        labels = _array(content, "labels")
        if labels.dtype.kind in "SU":
            return texts_of(labels, "labels")
        return list(map(text_of, flat(labels, "labels").tolist()))


def digest(rows: np.ndarray) -> str:
    hashed = hashlib.sha256()
    for start in range(0, len(rows), _HASHED_ROWS):
        hashed.update(float32(rows[start : start + _HASHED_ROWS]).tobytes())
    return hashed.hexdigest()[:16]


@contextmanager
def _opened(path: Path) -> Iterator[np.ndarray | Arrays]:
    if path.suffix.lower() == ".mat":
        with reading(path):
            yield read_matlab(path)
    else:
        with open_numpy(path) as content:
            yield content


def _array(content: np.ndarray | Arrays, key: str) -> np.ndarray:
    if isinstance(content, np.ndarray):
        return content
    return required(content, next(iter(content)) if len(content) == 1 else key)
