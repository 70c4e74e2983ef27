"""The live version of every classifier. A classification reads one dictionary, and never the database."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from weakref import WeakKeyDictionary, WeakValueDictionary

from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from zslengine.errors import NotPossibleError
from zslserver import processes
from zslserver.errors import CorruptDataError, NewerModelError, NotFoundError, RefusalError
from zslserver.outages import is_outage
from zslserver.serving.budget import Budget
from zslserver.serving.changes import Changes
from zslserver.serving.corrections.loaded import load_corrections
from zslserver.serving.corrections.none_of_these import load_none_of_these
from zslserver.serving.encoding.tuned import TunedEncoders
from zslserver.serving.runtime import ServedVersion
from zslserver.store import classifiers
from zslserver.store.classifiers import LiveState
from zslserver.store.database import Database
from zslserver.store.models import loading, versions
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Version

log = logging.getLogger(__name__)

_UNREADABLE = (CorruptDataError, NewerModelError)


class _Locks:
    """A lock for each name, kept only while it is in use."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._guard = threading.Lock()

    def of(self, name: str) -> threading.RLock:
        with self._guard:
            return self._locks.setdefault(name, threading.RLock())


class Registry:
    def __init__(self, database: Database, budget: Budget, device: str = "cpu", changes: Changes | None = None) -> None:
        self.budget, self.changes, self.unreadable = budget, changes or Changes(), set[str]()
        self._database, self._device = database, device
        self.tuned = TunedEncoders(device, processes.usable_cores())
        self._served: dict[str, ServedVersion] = {}
        self._tried: dict[str, LiveState | None] = {}  # what was last loaded, or tried
        # Each version's stamp from just before it was last compared with the database.
        self._stamps: WeakKeyDictionary[ServedVersion, int] = WeakKeyDictionary()
        self._announced: WeakKeyDictionary[ServedVersion, LiveState] = WeakKeyDictionary()
        self._changing = _Locks()
        self._loading = _Locks()  # held from reading a live version to serving it, so an older never replaces a newer
        budget.add_cache(self._served)

    def get(self, name: str) -> ServedVersion:
        self.refresh(name)
        if (served := self._served.get(name)) is None:
            try:
                return self.load(name)
            except _UNREADABLE:
                if (served := self._served.get(name)) is None:
                    raise
        return served

    def serving(self, name: str) -> ServedVersion | None:
        """Return None if it is not loaded, or if another process may have changed it. This never waits."""
        served = self._served.get(name)
        return None if served is None or self._is_in_doubt(name, served) else served

    def refresh(self, name: str) -> None:
        """Follow a change that another process has announced, without waiting for one that this process is making."""
        if self._is_in_doubt(name, self._served.get(name)):
            with self._loading.of(name):
                if self._is_in_doubt(name, self._served.get(name)):
                    with _keeping_the_last_good(name):
                        self._load(name, cached=None, is_requested=False)

    def loaded_model(self, name: str) -> LoadedModel | None:
        """The model that is served, from which `loading.load` can take what another version shares with it."""
        served = self._served.get(name)
        return None if served is None else served.loaded

    def lock(self, name: str) -> threading.RLock:
        """Held from changing a classifier to serving the result, so that no other thread builds it a second time."""
        return self._changing.of(name)

    def load(self, name: str, cached: LoadedModel | None = None, is_requested: bool = True) -> ServedVersion:
        """Serve whatever version is live in the database now.

        `is_requested` is false for a load in the background. That does not count as a use, so the memory budget
        drops such a version before those that callers have asked for.
        """
        with self.lock(name), self._loading.of(name):
            return self._load(name, cached, is_requested)

    def prepared(self, session: Session, version: Version, cached: LoadedModel | None = None) -> ServedVersion:
        loaded = loading.load(session, version, cached)
        return ServedVersion(version, loaded, self.tuned.of(session, loaded), self._device, self.budget.enforce)

    def catch_up(self, name: str, cached: LoadedModel | None = None) -> None:
        """Make every process of this server serve what is live now, or the last good version if that is damaged."""
        served = None
        with _keeping_the_last_good(name):
            served = self.load(name, cached)
        # Each state is announced once, or every look at a finished job would send the others to the database.
        if served is None or (state := served.state) != self._announced.get(served):
            self.changes.announce(name)
            if served is not None:
                self._announced[served] = state
            self.refresh(name)

    def catch_up_with_all(self) -> None:
        """Follow what workers and other servers have published. Each change is tried once."""
        with self._database.read() as session:
            live = classifiers.live_states(session)
        for name in {*live, *self._served.copy(), *self.unreadable.copy()}:
            served = self._served.get(name)
            known = served and served.state, self._tried.get(name)
            if name in live and live[name] in known and not self._is_in_doubt(name, served):
                continue
            lock = self._loading.of(name)  # not that of changes, which a write may hold for seconds
            if lock.acquire(blocking=False):  # one slow classifier must not hold up the others
                try:
                    # What no one has asked for is loaded ahead only while half of the budget is free.
                    if name in self._served or name not in live or 2 * self.budget.used_bytes < self.budget.most_bytes:
                        with _keeping_the_last_good(name):
                            self._load(name, cached=None, is_requested=False)
                finally:
                    lock.release()
                self._tried[name] = live.get(name)
        self._tried = {name: tried for name, tried in self._tried.items() if name in live}

    def _is_in_doubt(self, name: str, served: ServedVersion | None) -> bool:
        stamp = self.changes.stamp(name)
        return served is not None and stamp != 0 and stamp != self._stamps.get(served)

    def _load(self, name: str, cached: LoadedModel | None, is_requested: bool) -> ServedVersion:
        stamp: int | None = self.changes.stamp(name)
        try:
            with self._database.read() as session:
                return self._serve_live(session, name, cached, is_requested)
        except SQLAlchemyError:
            stamp = None
            raise
        finally:  # after any other failure, the last good version is the right one to serve
            if stamp and (served := self._served.get(name)):
                self._stamps[served] = stamp

    def _serve_live(self, session: Session, name: str, cached: LoadedModel | None, is_requested: bool) -> ServedVersion:
        before = self._served.get(name)
        try:
            classifier = classifiers.named(session, name)
            version = versions.get(session, classifier)
        except (NotFoundError, NotPossibleError):
            self._served.pop(name, None)
            self.unreadable.discard(name)
            raise
        if before is not None and before.classifier_id != version.classifier_id:  # deleted, and made again
            before = None
            self._served.pop(name, None)
        if before is not None and before.number == version.number:
            return _following(session, classifier, before, before)
        used_at = monotonic() if is_requested else before.used_at if before else 0
        try:
            served = self.prepared(session, version, cached or self.loaded_model(name))
        except _UNREADABLE:
            self.unreadable.add(name)
            # Each step has a new transaction, since PostgreSQL ends one that has met a damaged page.
            if before is None:
                self._fall_back(name, version, used_at)
            if last_good := self._served.get(name):
                with self._database.read() as another:
                    _following(another, classifier, last_good, last_good)
            raise
        self.unreadable.discard(name)
        return self._serve(name, _following(session, classifier, served, before), used_at)

    def _fall_back(self, name: str, live: Version, used_at: float) -> None:
        """Serve what a server that had been running all along would: the last version that can be read."""
        with self._database.read() as session:
            fallbacks = versions.fallbacks(session, live.classifier_id, live.number)
        for version in fallbacks:
            with suppress(*_UNREADABLE), self._database.read() as session:
                self._serve(name, self.prepared(session, version), used_at)
                log.error("version %d of %r cannot be read, so version %d serves", live.number, name, version.number)
                return

    def _serve(self, name: str, served: ServedVersion, used_at: float) -> ServedVersion:
        served.used_at = used_at
        self._served[name] = served
        self.budget.enforce()
        return served


def _following(
    session: Session, classifier: Classifier, served: ServedVersion, before: ServedVersion | None
) -> ServedVersion:
    """Give a live version what its classifier has beside the model. What `before` has need not be read again."""
    if served.sample_revision != classifier.sample_revision:
        earlier, rejecting = (before.corrections, before.none_of_these) if before else (None, None)
        try:
            served.set_corrections(load_corrections(session, Snapshot.of(classifier), served.loaded, earlier))
            served.set_none_of_these(load_none_of_these(session, classifier, served.loaded, served.tuned, rejecting))
        except CorruptDataError as error:  # the model can still answer
            log.error("the samples of %r cannot be read: %s", classifier.name, error)
    served.sample_revision, served.traffic_sample_size = classifier.sample_revision, classifier.traffic_sample_size
    return served


@contextmanager
def _keeping_the_last_good(name: str) -> Iterator[None]:
    try:
        yield
    except (NotFoundError, NotPossibleError):
        pass
    except Exception as error:  # whatever is wrong with one model, the other classifiers must be served
        if isinstance(error, SQLAlchemyError) and is_outage(error):
            raise
        unforeseen = not isinstance(error, RefusalError)
        log.error("the live version of %r cannot be loaded: %s", name, error, exc_info=unforeseen)
