"""What the soak has done, and which promises it has seen broken."""

import sys
import threading
import time
from collections import Counter


class BreachError(Exception):
    """A promise was broken."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise BreachError(otherwise)


class Tally:
    """All threads share it."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.peaks: dict[str, float] = {}
        self.places: dict[str, str] = {}  # when and where each peak was
        self._lock = threading.Lock()

    def count(self, what: str, amount: int = 1) -> None:
        with self._lock:
            self.counts[what] += amount

    def measure(self, what: str, value: float, place: str = "") -> None:
        with self._lock:
            if value >= self.peaks.get(what, 0):
                self.peaks[what], self.places[what] = value, f"{time.strftime('%X')} {place}".strip()

    def breach(self, what: object) -> None:
        self.count("breaches")
        print(f"{time.strftime('%X')} breach: {what}", file=sys.stderr, flush=True)
