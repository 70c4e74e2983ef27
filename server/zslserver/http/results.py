"""From a classification to JSON, a few rows at a time, so that a large reply holds up no other call."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from zslserver.errors import LimitError
from zslserver.http.call import Call
from zslserver.http.limits import BODY_BYTES
from zslserver.service.inference import Classification

# Makes one row's result from its labels and probabilities, best first, and whether it is rejected.
Shape = Callable[[Sequence[str], Sequence[float], bool], Any]

_STEP_RESULTS = 2048


async def json_list_of(call: Call, result: Classification, shape: Shape) -> bytes:
    if result.probabilities.size <= _STEP_RESULTS:
        return _encoded(result, slice(None), shape)
    return await call.on_thread(lambda: _encoded_in_steps(result, shape))


def _encoded(result: Classification, rows: slice, shape: Shape) -> bytes:
    names, probabilities = result.class_names, result.probabilities[rows].tolist()
    indexes = result.class_indexes.reshape(result.probabilities.shape)[rows].tolist()
    rejected = [False] * len(indexes) if result.rejected is None else result.rejected[rows].tolist()
    labels = [[names[index] for index in row] for row in indexes]
    return msgspec.json.encode(list(map(shape, labels, probabilities, rejected)))


def _encoded_in_steps(result: Classification, shape: Shape) -> bytes:
    row_count, top_k = result.probabilities.shape
    step, pieces, size = max(_STEP_RESULTS // top_k, 1), [], 0
    for start in range(0, row_count, step):
        pieces.append(_encoded(result, slice(start, start + step), shape)[1:-1])
        if (size := size + len(pieces[-1])) > BODY_BYTES:
            raise LimitError(f"the reply would be over {BODY_BYTES >> 20} MiB; send fewer rows, or lower top_k")
    return b"[%s]" % b",".join(pieces)
