"""A file of feature rows to classify."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.encoding import rows_of
from zslclient.readers.files import open_numpy, required


def read_rows(path: Path) -> NDArray[Any]:
    with open_numpy(path) as content:
        if not isinstance(content, np.ndarray):
            content = required(content, next(iter(content)) if len(content) == 1 else "features")
        return rows_of(content)
