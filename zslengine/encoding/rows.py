"""A caller's texts or images, checked and encoded."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from inspect import currentframe
from pathlib import Path
from traceback import walk_stack
from typing import Any

import numpy as np

from zslencoders.checks import check_texts
from zslencoders.encoder import Encoded, Encoder
from zslencoders.errors import EncoderError
from zslengine.arrays import Floats
from zslengine.checks import checked_matrix
from zslengine.errors import InvalidInputError

_IMAGES_A_BLOCK = 16  # read into memory at once


def listed_rows(rows: Any, field: str) -> list[Any]:
    """Return texts, images or vectors. A table of one column gives its cells."""
    if isinstance(rows, str | bytes | Mapping | Set) or not isinstance(rows, Iterable):
        raise InvalidInputError(f"{field} is a {type(rows).__name__}; give a list, even of one text or image")
    items = list(np.asarray(rows) if hasattr(rows, "columns") else rows)
    if not (items and _is_row(items[0]) and any(isinstance(cell, str | bytes | os.PathLike) for cell in items[0])):
        return items
    if any(np.shape(item) != (1,) for item in items):
        raise InvalidInputError(f"{field} has several columns; give only the one with the texts or images")
    return [item[0] for item in items]


def encode_rows(encoder: Encoder, rows: Any, field: str) -> Floats:
    """Rows that are vectors already pass through."""
    if not (items := listed_rows(rows, field)):
        return np.empty((0, encoder.width), np.float32)
    if _is_row(items[0]):
        if encoder.description.tuned:
            raise InvalidInputError(
                f"{field} holds vectors, but only this classifier has its tuned encoder; give texts"
            )
        return checked_matrix(items, field, encoder.width)
    with invalid_input():
        encoded = _texts(encoder, items, field) if encoder.kind == "text" else _images(encoder, items, field)
    return warned(encoder, encoded, field)


def warned(encoder: Encoder, encoded: Encoded, field: str) -> Floats:
    """Warn of what was left unread, at the caller's own line."""
    for sentence in encoder.warnings(encoded.flags, field):
        packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_stack(currentframe())]
        level = next((level for level, package in enumerate(packages, 1) if package != "zslengine"), 1)
        warnings.warn(sentence, stacklevel=level)
    return encoded.vectors


@contextmanager
def invalid_input() -> Iterator[None]:
    try:
        yield
    except EncoderError as error:
        raise InvalidInputError(str(error)) from None


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple | np.ndarray) and np.ndim(item) == 1


def _texts(encoder: Encoder, items: Sequence[Any], field: str) -> Encoded:
    for row, item in enumerate(items):
        if not isinstance(item, str):
            raise InvalidInputError(f"{field}[{row}] is a {type(item).__name__}; give a text, or leave it out")
    check_texts(items, field)
    return encoder.encode_texts(list(map(str, items)))


def _images(encoder: Encoder, items: Sequence[Any], field: str) -> Encoded:
    blocks = []
    for start in range(0, len(items), _IMAGES_A_BLOCK):
        block = enumerate(items[start : start + _IMAGES_A_BLOCK], start)
        blocks.append(encoder.encode_images([_file(item, f"{field}[{row}]") for row, item in block], field, start))
    return Encoded(*map(np.concatenate, zip(*blocks, strict=True)))


def _file(item: Any, name: str) -> bytes:
    """Whatever form an image comes in, it is decoded by the same rules as a file."""
    from PIL import Image

    if isinstance(item, bytes | bytearray):
        return bytes(item)
    try:
        if isinstance(item, str | os.PathLike):
            return Path(item).read_bytes()
        if isinstance(item, np.ndarray) and item.dtype == np.uint8 and item.ndim in (2, 3):
            item = Image.fromarray(item)
        if isinstance(item, Image.Image):
            file = io.BytesIO()
            item.load()  # a TIFF turns upright as it loads, and drops its tag
            fits_png = item.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
            item.save(file, "PNG" if fits_png else "TIFF", compress_level=0, exif=item.getexif())
            return file.getvalue()
    except (OSError, TypeError, ValueError) as error:
        raise InvalidInputError(f"{name} cannot be read ({str(error)[:200]}); give an image or its path") from None
    raise InvalidInputError(
        f"{name} is a {type(item).__name__}; give a path, a file's bytes, a Pillow image or an array of uint8 pixels"
    )
