"""From a classification to JSON, a few rows at a time, so that a large reply holds up no other call."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from zslserver.errors import LimitError
from zslserver.http.call import Call
from zslserver.http.limits import BODY_BYTES
from zslserver.service.inference import Classification

Item = TypeVar("Item")
# Makes some rows' results from their labels and probabilities, row after row; top_k; and which rows are rejected,
# and corrected. It takes all at once, since a Python call for each row would cost a fifth as much as classifying it.
Shape = Callable[[list[str], list[float], int, list[bool], list[bool]], Iterable[Any]]

_STEP_RESULTS = 2048


async def json_list_of(call: Call, result: Classification, shape: Shape) -> bytes:
    if result.probabilities.size <= _STEP_RESULTS:
        return _encoded(result, slice(None), shape)
    return await call.on_thread(lambda: _encoded_in_steps(result, shape))


def in_rows(items: Iterator[Item], top_k: int) -> Iterator[tuple[Item, ...]]:
    return zip(*[items] * top_k, strict=True)


def _encoded(result: Classification, rows: slice, shape: Shape) -> bytes:
    probabilities = result.probabilities[rows]
    indexes = result.class_indexes.reshape(result.probabilities.shape)[rows].ravel().tolist()
    no_row = [False] * len(probabilities)
    marks = [no_row if mask is None else mask[rows].tolist() for mask in (result.rejected, result.corrected)]
    labels = list(map(result.class_names.__getitem__, indexes))
    return msgspec.json.encode(list(shape(labels, probabilities.ravel().tolist(), probabilities.shape[1], *marks)))


def _encoded_in_steps(result: Classification, shape: Shape) -> bytes:
    row_count, top_k = result.probabilities.shape
    step, pieces, size = max(_STEP_RESULTS // top_k, 1), [], 0
    for start in range(0, row_count, step):
        pieces.append(_encoded(result, slice(start, start + step), shape)[1:-1])
        if (size := size + len(pieces[-1])) > BODY_BYTES:
            raise LimitError(f"the reply would be over {BODY_BYTES >> 20} MiB; send fewer rows, or lower top_k")
    return b"[%s]" % b",".join(pieces)
