"""One limit on the memory of all loaded versions and encoders. The least recently used go, and load again on demand."""

import threading
from typing import Any, Protocol


class Loaded(Protocol):
    byte_count: int
    used_at: float


_Cache = dict[Any, Any]  # its values are `Loaded`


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
        """The version and the encoder that were used last always stay, since one call needs both."""
        with self._lock:
            total, kinds_kept = 0, set[type]()
            for served, cache, key in self._most_recent_first():
                if type(served) in kinds_kept and total + served.byte_count > self.most_bytes:
                    cache.pop(key, None)
                    self.drop_count += 1
                else:
                    total += served.byte_count
                    kinds_kept.add(type(served))

    def _most_recent_first(self) -> list[tuple[Loaded, _Cache, Any]]:
        entries = [(served, cache, key) for cache in self._caches for key, served in cache.copy().items()]
        return sorted(entries, key=lambda entry: -entry[0].used_at)
