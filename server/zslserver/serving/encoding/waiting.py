"""Only so many calls may wait for encoders, so that they can never fill the server."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from zslapi.limits import MOST_ENCODING_CALLS
from zslserver.errors import OverloadedError

# A classifier may hold this many places for each one that is free. So a busy one always leaves some for the others.
_SHARE = 7


class WaitingCalls:
    def __init__(self) -> None:
        self._counts, self._total, self._lock = Counter[int](), 0, threading.Lock()

    @contextmanager
    def place_for(self, classifier_id: int) -> Iterator[None]:
        with self._lock:
            if self._counts[classifier_id] >= _SHARE * (MOST_ENCODING_CALLS - self._total):
                raise OverloadedError(f"the server has {self._total} calls waiting to be encoded; try again")
            self._counts[classifier_id] += 1
            self._total += 1
        try:
            yield
        finally:
            with self._lock:
                self._counts[classifier_id] -= 1
                self._total -= 1
                if not self._counts[classifier_id]:
                    del self._counts[classifier_id]
