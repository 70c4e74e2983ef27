"""NumPy's .npy and .npz files, and the arrays in them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from zslclient.errors import ZslError
from zslclient.files.errors import parsing, reading

Arrays = Mapping[str, np.ndarray]

_MOST_KEYS_SHOWN = 10


@contextmanager
def open_numpy(path: Path) -> Iterator[np.ndarray | Arrays]:
    """Yield a .npy file's array, mapped into memory, or an .npz file's arrays, which `required` reads."""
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


def required(arrays: Arrays, key: str) -> np.ndarray:
    if key not in arrays:
        found = f" among {list(arrays)[:_MOST_KEYS_SHOWN]}" if arrays else ""
        raise ZslError(f"there is no array named {key!r}{found}; add it, or rename one")
    with parsing(f"{key} is damaged; copy or save the file again", key):
        return np.asarray(arrays[key])


def flat(values: np.ndarray, key: str) -> np.ndarray:
    if sum(length > 1 for length in values.shape) > 1:
        raise ZslError(f"{key} has shape {values.shape}; give a plain list")
    return values.ravel()


def texts_of(values: np.ndarray, key: str) -> list[str]:
    values = flat(values, key)
    try:
        text = np.strings.decode(values, "utf-8-sig") if values.dtype.kind == "S" else values
        if text.dtype.kind == "U":  # NumPy stores any number as a character
            text.astype(text.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    except UnicodeDecodeError:
        raise ZslError(f"{key} holds bytes that are not UTF-8; save it as text") from None
    return [str(value).strip() for value in text.tolist()]
