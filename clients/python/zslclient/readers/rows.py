"""A file of feature rows to classify."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from zslclient.encoding import rows_of
from zslclient.readers.files import load_numpy, reading, required

_UNNAMED = "arr_0"  # what numpy.savez calls an array that is given no name


def read_rows(path: Path) -> NDArray[Any]:
    with reading(path):
        content = load_numpy(path, "features", _UNNAMED)
        if isinstance(content, dict):
            content = content[_UNNAMED] if list(content) == [_UNNAMED] else required(content, "features")
        return rows_of(content)
