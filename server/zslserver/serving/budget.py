"""One limit on the memory of all loaded versions. Those least lately used make way, and load again on demand."""

import threading
from typing import Any

from zslserver.serving.runtime import ServedVersion

_Shelf = dict[Any, ServedVersion]


class Budget:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self.drop_count = most_bytes, 0
        self._shelves: list[_Shelf] = []
        self._lock = threading.Lock()

    def cover(self, shelf: _Shelf) -> None:
        """From now on, entries may be taken out of it."""
        self._shelves.append(shelf)

    @property
    def used_bytes(self) -> int:
        return sum(served.byte_count for served, *_ in self._newest_first())

    def enforce(self) -> None:
        """The version that was used last always stays, so one that is larger than the budget is served alone."""
        with self._lock:
            total = 0
            for served, shelf, key in self._newest_first():
                if total and total + served.byte_count > self.most_bytes:
                    shelf.pop(key, None)
                    self.drop_count += 1
                else:
                    total += served.byte_count

    def _newest_first(self) -> list[tuple[ServedVersion, _Shelf, Any]]:
        held = [(served, shelf, key) for shelf in self._shelves for key, served in shelf.copy().items()]
        return sorted(held, key=lambda own: -own[0].used_at)
