"""The few versions, other than the live ones, that callers have lately asked for by number."""

import threading
from dataclasses import dataclass, field
from time import monotonic

from zslserver.serving.registry import Registry
from zslserver.serving.runtime import ServedVersion
from zslserver.store import classifiers, models, versions
from zslserver.store.database import Database

MOST_VERSIONS = 8
_MOST_RECORD_BYTES = 128 << 20  # a session holds two more copies of them


@dataclass
class _Entry:
    served: ServedVersion
    used_at: float = field(default_factory=monotonic)


class PinnedVersions:
    def __init__(self, database: Database, registry: Registry) -> None:
        self._database, self._registry = database, registry
        self._entries: dict[tuple[str, int], _Entry] = {}
        # Held to load or to forget, so that a version cannot slip back in just after its deletion.
        self._lock = threading.Lock()

    def get(self, name: str, number: int) -> ServedVersion:
        """The number 0 means the live version."""
        if not number:
            return self._registry.get(name)
        live = self._registry.serving(name)
        if live is not None and live.number == number:
            return live
        entry = self._entries.get((name, number)) or self._load(name, number)
        entry.used_at = monotonic()
        return entry.served

    def forget_deleted(self) -> None:
        with self._lock:
            if not self._entries:
                return
            with self._database.read() as session:
                self._entries = {
                    (name, number): entry
                    for (name, number), entry in self._entries.items()
                    if versions.exists(session, name, entry.served.classifier_id, number)
                }

    def _load(self, name: str, number: int) -> _Entry:
        with self._lock:
            if (name, number) not in self._entries:
                with self._database.read() as session:
                    version = versions.get(session, classifiers.named(session, name), number)
                    model = models.load(session, version, self._registry.at_hand(name)).model
                self._make_room(model.classes.records.nbytes)
                self._entries[name, number] = _Entry(ServedVersion(version, model))
            return self._entries[name, number]

    def _make_room(self, record_bytes: int) -> None:
        newest_first = sorted(self._entries.items(), key=lambda item: -item[1].used_at)
        for count, (key, entry) in enumerate(newest_first, 2):
            record_bytes += entry.served.model.classes.records.nbytes
            if count > MOST_VERSIONS or record_bytes > _MOST_RECORD_BYTES:
                del self._entries[key]
