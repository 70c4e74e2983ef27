"""Gathers rows in a temporary file, so that there may be more of them than fit in memory."""

import tempfile
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from zslclient.arguments import float32
from zslclient.errors import ZslError


def spooled(blocks: Iterable[np.ndarray], width: int = 0) -> NDArray[np.float32]:
    """Return the blocks' rows as one matrix, mapped into memory. `width` matters only if there are none."""
    with tempfile.TemporaryFile(buffering=0) as file:
        for block in blocks:
            width, data = block.shape[-1], float32(block).tobytes()
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError as error:
                folder = tempfile.gettempdir()
                raise ZslError(
                    f"cannot keep the rows in {folder} ({error.strerror}); set TMPDIR to a roomier folder"
                ) from None
        return np.memmap(file, "<f4", "r").reshape(-1, width) if file.tell() else np.empty((0, width), np.float32)
