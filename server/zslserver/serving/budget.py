"""One limit on the memory of all loaded versions. Those least lately used make way, and load again on demand."""

import threading
from collections.abc import Callable, Iterable
from typing import Protocol

from zslserver.serving.runtime import ServedVersion


class Holder(Protocol):
    def held(self) -> Iterable[ServedVersion]: ...

    def drop(self, served: ServedVersion) -> None: ...


class Budget:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self.drop_count = most_bytes, 0
        self._holders: list[Holder] = []
        self._lock = threading.Lock()

    def cover(self, holder: Holder) -> None:
        self._holders.append(holder)

    @property
    def used_bytes(self) -> int:
        return sum(served.byte_count for served, _ in self._newest_first())

    def enforce(self) -> None:
        """The version that was used last always stays, so one that is larger than the budget is served alone."""
        with self._lock:
            total = 0
            for served, drop in self._newest_first():
                if total and total + served.byte_count > self.most_bytes:
                    drop(served)
                    self.drop_count += 1
                else:
                    total += served.byte_count

    def _newest_first(self) -> list[tuple[ServedVersion, Callable[[ServedVersion], None]]]:
        held = [(served, holder.drop) for holder in self._holders for served in holder.held()]
        return sorted(held, key=lambda pair: -pair[0].used_at)
