"""Brings gRPC's callers to rest before a stop.

As it stops, gRPC cancels the calls that Python has not yet taken, and those sent before their caller heard of the stop
(github.com/grpc/grpc/issues/41785). It cannot tell callers any sooner. But one that awaits an answer sends nothing.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from zslserver.rpc.admission.threads import step_aside

_QUIET_SECONDS = 0.1
_MOST_CHECKS = 10


class Pause:
    def __init__(self) -> None:
        self.is_on, self._held_count, self._over = False, 0, threading.Event()

    @contextmanager
    def once_quiet(self) -> Iterator[None]:
        """Hold new calls until the block has run, which it does when no more come, or after a second."""
        self.is_on = True
        try:
            for _ in range(_MOST_CHECKS):
                before = self._held_count
                time.sleep(_QUIET_SECONDS)
                if self._held_count == before:
                    break
            yield
        finally:
            self._over.set()

    def hold(self) -> None:
        self._held_count += 1
        step_aside()
        self._over.wait()
