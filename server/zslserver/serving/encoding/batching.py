"""Runs an encoder for many callers at once, on threads of its own.

A batch is whatever is waiting when a thread comes free, so a lone call never waits for company. Calls take turns, a
piece at a time, so a long one holds up a short one for one batch at most.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from typing import Generic, TypeVar

import numpy as np

from zslencoders.encoder import Encoded
from zslserver.errors import AbortedError

Item = TypeVar("Item")

_CHECK_SECONDS = 0.5
_IDLE_SECONDS = 10.0  # a thread then ends, so an encoder that has been unloaded is not kept alive


def result_of(future: Future[Encoded], is_wanted: Callable[[], bool]) -> Encoded:
    """Wait for a call's vectors. If its caller leaves meanwhile, the rest of its work is dropped."""
    while not wait([future], _CHECK_SECONDS).done:
        if not is_wanted() and future.cancel():
            raise AbortedError("the caller left before its input was encoded")
    return future.result()


class _Call(Generic[Item]):
    def __init__(self, items: Sequence[Item]) -> None:
        self.items, self.future = items, Future[Encoded]()
        self.taken_count = self.done_count = 0
        self.results: dict[int, Encoded] = {}  # by the position of each piece's first item


class Batcher(Generic[Item]):
    def __init__(
        self, encode: Callable[[Sequence[Item]], Encoded], cost_of: Callable[[Item], int], most_cost: int, threads: int
    ) -> None:
        """A batch takes items until their costs add up to `most_cost`."""
        self._encode, self._cost_of, self._most_cost, self._most_threads = encode, cost_of, most_cost, threads
        self._calls: deque[_Call[Item]] = deque()
        self._changed = threading.Condition(threading.Lock())
        self._thread_count = self._idle_count = 0

    def submit(self, items: Sequence[Item]) -> Future[Encoded]:
        """There must be at least one item. Cancelling the future drops those that have not been started."""
        call = _Call(items)
        with self._changed:
            self._calls.append(call)
            self._find_a_thread()
        return call.future

    def _find_a_thread(self) -> None:
        if self._idle_count:
            self._changed.notify()
        elif self._thread_count < self._most_threads:
            threading.Thread(target=self._work, name="encoding", daemon=True).start()
            self._thread_count += 1

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._calls:
                    self._idle_count += 1
                    self._changed.wait_for(lambda: self._calls, _IDLE_SECONDS)
                    self._idle_count -= 1
                if not self._calls:
                    self._thread_count -= 1
                    return
                pieces = self._next_batch()
                if self._calls:
                    self._find_a_thread()
            if pieces:
                self._run(pieces)
            del pieces  # or an idle thread would hold its last callers' items

    def _next_batch(self) -> list[tuple[_Call[Item], int, int]]:
        """Each piece is a call, and the start and end of the items taken from it."""
        pieces, cost = [], 0
        while self._calls and cost < self._most_cost:
            call = self._calls.popleft()
            if call.future.done():
                continue
            start = call.taken_count
            while call.taken_count < len(call.items) and cost < self._most_cost:
                cost += self._cost_of(call.items[call.taken_count])
                call.taken_count += 1
            pieces.append((call, start, call.taken_count))
            if call.taken_count < len(call.items):
                self._calls.append(call)
        return pieces

    def _run(self, pieces: list[tuple[_Call[Item], int, int]]) -> None:
        try:
            vectors, flags = self._encode([item for call, start, end in pieces for item in call.items[start:end]])
        except Exception as error:
            if len(pieces) > 1:  # one caller's bad item must not fail the others
                for piece in pieces:
                    self._run([piece])
            else:
                with suppress(InvalidStateError):
                    pieces[0][0].future.set_exception(error)
            return
        offset = 0
        for call, start, end in pieces:
            rows = slice(offset, offset := offset + end - start)
            self._deliver(call, start, Encoded(vectors[rows], flags[rows]))

    def _deliver(self, call: _Call[Item], start: int, result: Encoded) -> None:
        if len(result.flags) < len(call.items):
            with self._changed:
                call.results[start] = result
                call.done_count += len(result.flags)
                if call.done_count < len(call.items):
                    return
            in_order = [call.results[first] for first in sorted(call.results)]
            result = Encoded(*map(np.concatenate, zip(*in_order, strict=True)))
        with suppress(InvalidStateError):  # its caller has gone
            call.future.set_result(result)
