"""A file of feature rows, to classify or to store."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.encoding import float32, rows_of
from zslclient.errors import ZslError
from zslclient.readers.dataset import checked_matrix
from zslclient.readers.files import Arrays, open_numpy, required
from zslclient.readers.names import checked_names, texts_of

_HASHED_ROWS = 1024
_FILE_NAME_CHARACTERS = 100
_DIGEST_CHARACTERS = 8


def read_rows(path: Path) -> NDArray[Any]:
    with open_numpy(path) as content:
        return _features(content)


def read_rows_with_ids(path: Path) -> tuple[NDArray[Any], list[str]]:
    """The ids are the file's own, or else its name, a digest and the row's number.

    The digest keeps two files of one name from replacing each other's rows.
    """
    with open_numpy(path) as content:
        rows = _features(content)
        if len(rows) == 0:
            raise ZslError("there are no rows; give at least one")
        checked_matrix(rows, "features", len(rows), "row")
        if isinstance(content, np.ndarray) or "ids" not in content:
            file_name = re.sub(r"[^\w.-]", "_", path.name)[:_FILE_NAME_CHARACTERS]
            prefix = f"{file_name}:{digest(rows)[:_DIGEST_CHARACTERS]}"
            return rows, [f"{prefix}:{row}" for row in range(len(rows))]
        ids = texts_of(required(content, "ids"), "ids")
        if len(ids) != len(rows):
            raise ZslError(f"ids has {len(ids)} entries; give one for each of the {len(rows)} rows")
        return rows, checked_names(ids, "ids", item="row")


def digest(rows: NDArray[Any]) -> str:
    hashed = hashlib.sha256()
    for start in range(0, len(rows), _HASHED_ROWS):
        hashed.update(float32(rows[start : start + _HASHED_ROWS]).tobytes())
    return hashed.hexdigest()[:16]


def _features(content: NDArray[Any] | Arrays) -> NDArray[Any]:
    if not isinstance(content, np.ndarray):
        content = required(content, next(iter(content)) if len(content) == 1 else "features")
    return rows_of(content)
