"""Tensors, to and from the protocol's two forms: raw bytes, and typed lists."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import MOST_IMAGES_A_MESSAGE, MOST_TEXTS_A_MESSAGE, WIDEST_ROW
from zslengine.arrays import Floats
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.rpc.open_inference.messages import Message
from zslserver.values import Images, Rows, Texts

INPUT = "features"
_INPUT_TYPES = {"FP16": ("<f2", ""), "FP32": ("<f4", "fp32_contents"), "FP64": ("<f8", "fp64_contents")}


def rows_of(request: Message) -> tuple[Rows, tuple[int, ...]]:
    """The rows, and their part of each output's shape, which is empty for a lone vector."""
    if len(request.inputs) != 1 or request.inputs[0].name not in (INPUT, "texts", "images"):
        found = ", ".join(quoted(tensor.name) for tensor in request.inputs[:3]) or "empty"
        raise InvalidInputError(f"inputs is {found}; send one tensor, named {INPUT!r}, 'texts' or 'images'")
    (tensor,), raw = request.inputs, request.raw_input_contents
    if tensor.name == INPUT:
        features = _features(tensor, raw)
        return np.atleast_2d(features), features.shape[:-1]
    items = _byte_strings(tensor, raw)
    return Images(items) if tensor.name == "images" else Texts(list(starmap(_text, enumerate(items)))), (len(items),)


def _byte_strings(tensor: Message, raw: Sequence[bytes]) -> list[bytes]:
    name, shape = tensor.name, tensor.shape[:3]
    if tensor.datatype != "BYTES":
        raise InvalidInputError(f"the datatype of {name} is {quoted(tensor.datatype)}; send BYTES")
    if not shape or shape[0] < 0 or shape[1:] not in ([], [1]):
        raise InvalidInputError(f"the shape of {name} is {tensor.shape[:8]}; send [rows], or [rows, 1]")
    if len(raw) > 1 or (raw and tensor.HasField("contents")):
        raise InvalidInputError(f"send {name} once: in raw_input_contents, or in its contents")
    most = MOST_IMAGES_A_MESSAGE if name == "images" else MOST_TEXTS_A_MESSAGE
    if shape[0] > most:
        raise LimitError(f"{name} has {shape[0]} items; send at most {most} at a time")
    items = list(islice(_split(raw[0], name) if raw else tensor.contents.bytes_contents, shape[0] + 1))
    if len(items) != shape[0]:
        raise InvalidInputError(f"{name} does not hold the {shape[0]} items of its shape; correct the shape")
    return items


def _split(data: bytes, name: str) -> Iterator[bytes]:
    end = 0
    while end < len(data):
        start = end + 4
        if (end := start + int.from_bytes(data[end:start], "little")) > len(data):
            raise InvalidInputError(f"{name} ends inside an item; put four little-endian bytes of length before each")
        yield data[start:end]


def _text(index: int, item: bytes) -> str:
    try:
        return item.decode()
    except UnicodeDecodeError:
        raise InvalidInputError(f"texts[{index}] is not UTF-8; encode it so") from None


def _features(tensor: Message, raw: Sequence[bytes]) -> Floats:
    """A matrix, or one row as a vector."""
    if tensor.datatype not in _INPUT_TYPES:
        raise InvalidInputError(f"the datatype of {INPUT} is {quoted(tensor.datatype)}; send FP32, FP16 or FP64")
    shape, (kind, field) = tensor.shape[:3], _INPUT_TYPES[tensor.datatype]
    if len(shape) not in (1, 2) or shape[0] < 0 or not 0 < shape[-1] <= WIDEST_ROW:
        raise InvalidInputError(f"the shape of {INPUT} is {tensor.shape[:8]}; send [rows, width], or [width]")
    if len(raw) > 1 or (raw and tensor.HasField("contents")) or not (raw or field):
        raise InvalidInputError(f"send {INPUT} once: in raw_input_contents or, unless it is FP16, in its contents")
    data = raw[0] if raw else np.array(getattr(tensor.contents, field), kind).tobytes()
    size = np.dtype(kind).itemsize
    if len(data) != size * math.prod(shape):
        raise InvalidInputError(
            f"{INPUT} has {len(data) / size:.12g} {tensor.datatype} values, but its shape {shape} "
            f"takes {math.prod(shape)}; correct the shape or the datatype"
        )
    return np.frombuffer(data, kind).reshape(shape)


def add_numbers(response: Message, name: str, values: NDArray[Any], raw: bool) -> None:
    datatype, kind, field = ("BOOL", "?", "bool_contents") if values.dtype == bool else ("FP32", "<f4", "fp32_contents")
    tensor = response.outputs.add(name=name, datatype=datatype, shape=values.shape)
    if raw:
        response.raw_output_contents.append(values.astype(kind, copy=False).tobytes())
    else:
        getattr(tensor.contents, field).extend(values.ravel().tolist())


def add_texts(response: Message, name: str, texts: Sequence[str], shape: Sequence[int], raw: bool) -> None:
    tensor, encoded = response.outputs.add(name=name, datatype="BYTES", shape=shape), map(str.encode, texts)
    if raw:
        response.raw_output_contents.append(b"".join(len(text).to_bytes(4, "little") + text for text in encoded))
    else:
        tensor.contents.bytes_contents.extend(encoded)
