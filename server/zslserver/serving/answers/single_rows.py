"""Scores together the single rows that reach an event loop in the same turn. No row waits for another to come."""

import asyncio

import numpy as np

from zslengine.arrays import Floats
from zslserver.serving.runtime import ServedVersion

Best = tuple[int, Floats]  # a class's position, and its probability as a 1 x 1 matrix
_Waiting = list[tuple[Floats, asyncio.Future[Best]]]

_FEWEST_TO_JOIN = 8  # the runtime first rearranges the records for several rows, which costs as much as a few alone
_MOST_TO_JOIN = 64


class SingleRows:
    def __init__(self) -> None:
        self._waiting: dict[ServedVersion, _Waiting] = {}

    def best_class(self, served: ServedVersion, row: Floats) -> asyncio.Future[Best]:
        """Pick among all the classes. A bad row is refused here, so that it fails no other."""
        row, loop = served.checked(row), asyncio.get_running_loop()
        if (waiting := self._waiting.get(served)) is None:
            waiting = self._waiting[served] = []
            loop.call_soon(self._score_waiting, served)
        waiting.append((row, future := loop.create_future()))
        return future

    def _score_waiting(self, served: ServedVersion) -> None:
        waiting = self._waiting.pop(served)
        step = _MOST_TO_JOIN if len(waiting) >= _FEWEST_TO_JOIN else 1
        for start in range(0, len(waiting), step):
            _score(served, waiting[start : start + step])


def _score(served: ServedVersion, waiting: _Waiting) -> None:
    try:
        results = served.best_of_each(np.concatenate([row for row, _ in waiting]), "all")
    except Exception as error:
        for _, future in waiting:
            if not future.cancelled():
                future.set_exception(error)
        return
    for (_, future), result in zip(waiting, results, strict=True):
        if not future.cancelled():
            future.set_result(result)
