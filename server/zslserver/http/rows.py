"""From what a body holds to rows: lists of numbers, float32 bytes, or images in base64."""

import re
import struct
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from zslapi.limits import MOST_RESULTS_A_MESSAGE, WIDEST_ROW
from zslengine.arrays import Floats
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.values import Images

_STEP_BYTES = 256 << 10
_ROWS = msgspec.json.Decoder(list[list[float]])
_NEXT_ROW = re.compile(rb"\s*,")
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


def matrix_of_json(text: bytes) -> Floats:
    """`text` is well-formed JSON. It is decoded a few rows at a time, so that other threads get their turns."""
    if len(text) > MOST_RESULTS_A_MESSAGE and text.count(b"[") - 1 > MOST_RESULTS_A_MESSAGE:
        raise LimitError(f"features has over {MOST_RESULTS_A_MESSAGE} rows; send fewer in each call")
    blocks: list[Floats] = []
    first_row = 0
    for piece in _pieces(text):
        try:
            rows = _ROWS.decode(piece)
        except msgspec.ValidationError as error:
            raise _not_numbers(str(error), first_row) from None
        except msgspec.DecodeError:  # a piece ended inside something that is not a row
            raise _not_numbers("", first_row) from None
        blocks.append(_block_of(rows, blocks[0].shape[1] if blocks else None, first_row))
        first_row += len(rows)
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _pieces(text: bytes) -> Iterator[bytes]:
    start, opening = 0, b""
    while start < len(text):
        end = text.find(b"]", start + _STEP_BYTES) + 1 or len(text)
        if end - start > _STEP_BYTES and text.count(b",", start + _STEP_BYTES, end) > WIDEST_ROW:
            raise InvalidInputError(f"features has a row of over {WIDEST_ROW} values; give a list of shorter rows")
        if (comma := _NEXT_ROW.match(text, end)) is None:
            yield opening + text[start:]
            return
        yield opening + text[start:end] + b"]"
        start, opening = comma.end(), b"["


def _block_of(rows: list[list[float]], width: int | None, first_row: int) -> Floats:
    if not rows:
        raise InvalidInputError("features is empty; give at least one row")
    width = len(rows[0]) if width is None else width
    for index, row in enumerate(rows, first_row):
        if len(row) != width:
            raise InvalidInputError(
                f"features row {index} has {len(row)} values, but row 0 has {width}; give rows of equal length"
            )
    pack = struct.Struct(f"{width}d").pack  # several times quicker than np.array
    with np.errstate(over="ignore"):  # the service reports the infinity, with its position
        return np.frombuffer(b"".join([pack(*row) for row in rows])).astype(np.float32).reshape(len(rows), width)


def _not_numbers(complaint: str, first_row: int) -> InvalidInputError:
    match [int(index) for index in re.findall(r"\[(\d+)\]", complaint)]:
        case [row, column]:
            return InvalidInputError(
                f"features row {first_row + row}, column {column} is not a finite number; give one"
            )
        case [row]:
            return InvalidInputError(f"features row {first_row + row} is not a list; give rows such as [[0.1, 0.2]]")
        case _:
            return InvalidInputError("features is not a list of rows; give rows such as [[0.1, 0.2]]")


def matrix_of_bytes(body: bytes, width: int) -> Floats:
    if not body or len(body) % (4 * width):
        raise InvalidInputError(
            f"the body has {len(body)} bytes, but a row of this classifier takes {4 * width}; send whole rows of "
            "little-endian float32, or an image with a header such as `Content-Type: image/jpeg`"
        )
    return np.frombuffer(body, "<f4").reshape(-1, width)


def images_of(texts: Sequence[str], field: str) -> Images:
    return Images([_file_of(text, f"{field}[{index}]") for index, text in enumerate(texts)])


def _file_of(text: str, field: str) -> bytes:
    """Either alphabet will do, with or without padding, line breaks and the start of a `data:` URL."""
    if prefix := re.match(r"data:[^,]{0,200};base64,", text):
        text = text[prefix.end() :]
    letters = text.encode().translate(_STANDARD_ALPHABET, b" \r\n")
    try:
        return msgspec.convert((letters + b"=" * (-len(letters) % 4)).decode(), bytes)
    except msgspec.ValidationError:
        raise InvalidInputError(
            f"{field} is not base64; send the file's bytes in base64, since the server opens no URL or path"
        ) from None
