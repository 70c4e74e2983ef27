"""One limit on the memory of all loaded versions. The least recently used are dropped, and load again on demand."""

import threading
from typing import Any

from zslserver.serving.runtime import ServedVersion

_Cache = dict[Any, ServedVersion]


class Budget:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self.drop_count = most_bytes, 0
        self._caches: list[_Cache] = []
        self._lock = threading.Lock()

    def add_cache(self, cache: _Cache) -> None:
        """From now on its entries count towards the limit, and `enforce` may remove them."""
        self._caches.append(cache)

    @property
    def used_bytes(self) -> int:
        return sum(served.byte_count for served, *_ in self._most_recent_first())

    def enforce(self) -> None:
        """The version that was used last always stays, so one that is larger than the budget is served alone."""
        with self._lock:
            total = 0
            for served, cache, key in self._most_recent_first():
                if total and total + served.byte_count > self.most_bytes:
                    cache.pop(key, None)
                    self.drop_count += 1
                else:
                    total += served.byte_count

    def _most_recent_first(self) -> list[tuple[ServedVersion, _Cache, Any]]:
        entries = [(served, cache, key) for cache in self._caches for key, served in cache.copy().items()]
        return sorted(entries, key=lambda entry: -entry[0].used_at)
