"""Finds the version that a call asks for. Of the versions that are not live, it keeps the few most recently used."""

import threading
from collections.abc import Callable
from time import monotonic

from zslapi.limits import MOST_OPEN_CALLS
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.errors import UnavailableError
from zslserver.serving.registry import Registry
from zslserver.serving.runtime import ServedVersion
from zslserver.store import classifiers
from zslserver.store.database import Database
from zslserver.store.models import versions

MOST_VERSIONS = 8
# Only so many calls may wait for a version to load, so that those whose version is loaded can still get in.
MOST_WAITING_CALLS = MOST_OPEN_CALLS * 3 // 4
_DELETIONS = ""  # they are announced under a name that no classifier has


class PinnedVersions:
    def __init__(self, database: Database, registry: Registry, is_up: Callable[[], bool] = lambda: True) -> None:
        self._database, self._registry, self._database_is_up = database, registry, is_up
        self._waiting = threading.Semaphore(MOST_WAITING_CALLS)
        self._served: dict[tuple[str, int], ServedVersion] = {}
        # Held to load or to forget, so that a version cannot slip back in just after its deletion.
        self._lock = threading.Lock()
        self._stamp = 0  # of deletions, from just before the last look for them
        registry.budget.add_cache(self._served)

    def get(self, name: str, number: int, at_least: int = 0) -> ServedVersion:
        """The number 0 means the live version."""
        if (served := self.loaded(name, number, at_least)) is None:
            served = self._fetch(name, number, at_least)
            served.used_at = monotonic()
        return served

    def loaded(self, name: str, number: int, at_least: int = 0) -> ServedVersion | None:
        """Like `get`, but it never waits: it returns None if that version is not in memory, or may have changed."""
        if at_least < 0 or 0 < number < at_least:
            raise InvalidInputError(f"min_version is {at_least} and version is {number}; set one of them, above 0")
        served = self._registry.serving(name)
        if number and (served is None or served.number != number):
            served = None if self._is_in_doubt() else self._served.get((name, number))
        if served is None or served.number < at_least:
            return None
        served.used_at = monotonic()
        return served

    def forget_deleted(self) -> None:
        """Make every process of this server stop serving what has been deleted."""
        self._registry.changes.announce(_DELETIONS)
        self.catch_up()

    def catch_up(self) -> None:
        with self._lock:
            self._drop_deleted()

    def _is_in_doubt(self) -> bool:
        return self._stamp != self._registry.changes.stamp(_DELETIONS)

    def _drop_deleted(self) -> None:
        stamp = self._registry.changes.stamp(_DELETIONS)
        if self._served:
            with self._database.read() as session:
                for (name, number), served in self._served.copy().items():
                    if not versions.exists(session, name, served.classifier_id, number):
                        self._served.pop((name, number), None)
        self._stamp = stamp

    def _fetch(self, name: str, number: int, at_least: int) -> ServedVersion:
        if not self._database_is_up():
            raise UnavailableError(f"the database is down, and that version of {name!r} is not loaded; try again")
        if not self._waiting.acquire(blocking=False):
            raise UnavailableError(f"{MOST_WAITING_CALLS} calls are waiting for versions to load; try again")
        try:
            if number:
                self._registry.refresh(name)
                return self.loaded(name, number) or self._load(name, number)
            served = self._registry.get(name)
            return served if served.number >= at_least else self._caught_up(name, at_least)
        finally:
            self._waiting.release()

    def _caught_up(self, name: str, at_least: int) -> ServedVersion:
        served = self._registry.load(name)
        if served.number < at_least:
            raise NotPossibleError(
                f"min_version is {at_least}, but version {served.number} of {name!r} is live; "
                "give a number that a change returned, or promote that version"
            )
        return served

    def _load(self, name: str, number: int) -> ServedVersion:
        with self._lock:
            if self._is_in_doubt():
                self._drop_deleted()
            if (served := self._served.get((name, number))) is None:
                with self._database.read() as session:
                    version = versions.get(session, classifiers.named(session, name), number)
                    served = self._registry.prepared(session, version, self._registry.loaded_model(name))
                if len(held := self._served.copy()) >= MOST_VERSIONS:
                    self._served.pop(min(held, key=lambda key: held[key].used_at), None)
                served.used_at = monotonic()
                self._served[name, number] = served
                self._registry.budget.enforce()
            return served
