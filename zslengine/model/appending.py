"""Appends classes' rows to an array without copying it, so that a new class costs the same however many there are."""

from weakref import WeakValueDictionary

import numpy as np

from zslengine.arrays import Floats

# By id, the arrays that are followed by room which nothing has claimed yet.
_with_room: WeakValueDictionary[int, Floats] = WeakValueDictionary()


def appended(rows: Floats, more: Floats) -> Floats:
    """Like `np.concatenate`, but the result may share memory with `rows`. Neither may be written to afterwards."""
    count = len(rows) + len(more)
    storage = rows.base if _with_room.pop(id(rows), None) is rows else None
    # Classes are the last axis but one, so that each head's records lie together and are served without a copy.
    if storage is None or storage.shape[-2] < count:
        storage = np.empty((*rows.shape[1:-1], count + count // 8, rows.shape[-1]), rows.dtype)
        np.moveaxis(storage, -2, 0)[: len(rows)] = rows
    result = np.moveaxis(storage, -2, 0)[:count]
    result[len(rows) :] = more
    _with_room[id(result)] = result
    return result
