"""Shares the cores between large models and changes of classes.

One row takes milliseconds in a large model. With a thread each, such calls would finish no sooner, and would crowd out
a change. So they take turns, one for each core, and leave one core to the changes while there are any.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from zslserver import processes


class Turns:
    def __init__(self, cores: int) -> None:
        self._cores, self._running_count, self._change_count = cores, 0, 0
        self._waiting, self._lock = deque[threading.Event](), threading.Lock()

    @contextmanager
    def taking_one(self) -> Iterator[None]:
        turn = threading.Event()
        with self._updating():
            if _is_on_event_loop():  # it never waits, since every HTTP call would wait with it
                self._start(turn)
            else:
                self._waiting.append(turn)
        turn.wait()
        try:
            yield
        finally:
            with self._updating():
                self._running_count -= 1

    @contextmanager
    def leaving_a_core(self) -> Iterator[None]:
        with self._updating():
            self._change_count += 1
        try:
            yield
        finally:
            with self._updating():
                self._change_count -= 1

    @contextmanager
    def _updating(self) -> Iterator[None]:
        with self._lock:
            yield
            while self._waiting and self._running_count < max(self._cores - bool(self._change_count), 1):
                self._start(self._waiting.popleft())

    def _start(self, turn: threading.Event) -> None:
        self._running_count += 1
        turn.set()


def _is_on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


LARGE_MODELS = Turns(processes.usable_cores())
