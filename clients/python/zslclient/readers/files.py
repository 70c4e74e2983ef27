"""Opens NumPy files, and puts the file's name on whatever goes wrong."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.errors import ZslError

_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, TokenError, NotImplementedError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ZslError as error:
        raise ZslError(f"{path}: {error}") from None
    except OSError as error:
        raise ZslError(f"{path}: {error.strerror or error}; check the path") from None


def load_numpy(path: Path, *keys: str) -> NDArray[Any] | dict[str, NDArray[Any]]:
    """A `.npy` file's array, mapped into memory; or those of `keys` that an `.npz` has."""
    try:
        content = np.load(path, mmap_mode="r")
    except _DAMAGE:
        raise ZslError("this is not a whole NumPy file of plain arrays; write it with numpy.save or savez") from None
    if isinstance(content, np.ndarray):
        return content
    with content:
        return {key: _member(content, key) for key in keys if key in content}


def required(arrays: Mapping[str, NDArray[Any]], key: str) -> NDArray[Any]:
    if key not in arrays:
        raise ZslError(f"there is no array named {key!r}; add it")
    return arrays[key]


def _member(archive: Mapping[str, NDArray[Any]], key: str) -> NDArray[Any]:
    try:
        return np.asarray(archive[key])
    except _DAMAGE as error:
        if "allow_pickle" in str(error):
            raise ZslError(f"{key} holds Python objects; save it as plain text or numbers, with astype") from None
        raise ZslError(f"{key} is damaged; copy or save the file again") from None
