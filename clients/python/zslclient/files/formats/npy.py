"""Opens NumPy files, and puts the file's name on whatever goes wrong."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.errors import ZslError

Arrays = Mapping[str, NDArray[Any]]

_PLAIN = "save plain numbers or text, as astype(float) and astype(str) make them"
_MOST_KEYS_SHOWN = 10


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ZslError as error:
        raise ZslError(f"{path}: {error}") from None
    except OSError as error:
        raise ZslError(f"{path}: {error.strerror or error}; check the path") from None


@contextmanager
def parsing(damage: str, subject: str = "the file") -> Iterator[None]:
    """NumPy, zipfile and SciPy raise a dozen kinds of exception at a damaged file, so all of them count."""
    try:
        yield
    except ZslError:
        raise
    except MemoryError:
        raise ZslError(f"{subject} is damaged, or too large for memory; save it again, or in parts") from None
    except Exception as error:
        if "Python objects" in str(error) or "Object arrays" in str(error):
            raise ZslError(f"{subject} holds Python objects, which are unsafe to load; {_PLAIN}") from None
        raise ZslError(damage) from None


@contextmanager
def open_numpy(path: Path) -> Iterator[NDArray[Any] | Arrays]:
    """A `.npy` file's array, mapped into memory; or an `.npz`, whose arrays `required` reads."""
    with reading(path):
        if path.is_fifo():
            raise ZslError("this is a pipe, and NumPy needs to seek; save it to a file first")
        path.open("rb").close()  # so that a wrong path is not reported as damage
        with parsing("this is not a whole NumPy file; copy it again, or write it with numpy.save or numpy.savez"):
            content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            yield content
        else:
            with content:
                yield content


def required(arrays: Arrays, key: str) -> NDArray[Any]:
    if key not in arrays:
        found = f" among {list(arrays)[:_MOST_KEYS_SHOWN]}" if arrays else ""
        raise ZslError(f"there is no array named {key!r}{found}; add it, or rename one")
    with parsing(f"{key} is damaged; copy or save the file again", key):
        return np.asarray(arrays[key])
