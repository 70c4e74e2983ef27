"""The live version of every classifier. A classification reads one dictionary, and never the database."""

import logging
import threading
from weakref import WeakValueDictionary

from sqlalchemy.exc import SQLAlchemyError

from zslengine.errors import NotPossibleError
from zslserver.errors import NotFoundError, RefusalError
from zslserver.serving.runtime import ServedVersion
from zslserver.store import classifiers, models, versions
from zslserver.store.database import Database
from zslserver.store.models import LoadedModel

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._served: dict[str, ServedVersion] = {}
        self._loaded: dict[str, LoadedModel] = {}
        self._tried: dict[str, tuple[int, int] | None] = {}
        self._locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._making_lock = threading.Lock()

    def get(self, name: str) -> ServedVersion:
        return self._served.get(name) or self.load(name)

    def serving(self, name: str) -> ServedVersion | None:
        return self._served.get(name)

    def at_hand(self, name: str) -> LoadedModel | None:
        """The model that is served, from which `models.load` can take what another version shares with it."""
        return self._loaded.get(name)

    def lock(self, name: str) -> threading.RLock:
        """Held from reading a classifier's live version to serving it, so that an older never replaces a newer."""
        with self._making_lock:
            return self._locks.setdefault(name, threading.RLock())

    def load(self, name: str, near: LoadedModel | None = None) -> ServedVersion:
        """Serve whatever version is live in the database now."""
        with self.lock(name):
            with self._database.read() as session:
                try:
                    version = versions.get(session, classifiers.named(session, name))
                except (NotFoundError, NotPossibleError):
                    self._served.pop(name, None)
                    self._loaded.pop(name, None)
                    raise
                if self._serving(name) == (version.classifier_id, version.number):
                    return self._served[name]
                loaded = models.load(session, version, near or self.at_hand(name))
            self._served[name], self._loaded[name] = ServedVersion(version, loaded.model), loaded
            return self._served[name]

    def catch_up(self, name: str, near: LoadedModel | None = None) -> None:
        """Like `load`, but a version that cannot be loaded leaves the last good one serving."""
        try:
            self.load(name, near)
        except (NotFoundError, NotPossibleError):
            pass
        except SQLAlchemyError:
            raise
        except Exception as error:  # whatever is wrong with one model, the other classifiers must be served
            unforeseen = not isinstance(error, RefusalError)
            log.error("the live version of %r cannot be loaded: %s", name, error, exc_info=unforeseen)

    def catch_up_with_all(self) -> None:
        """Follow what workers and other servers have published. Each change is tried once."""
        with self._database.read() as session:
            live = classifiers.live_versions(session)
        for name in {*live, *self._served.copy()}:
            if name in live and live[name] in (self._serving(name), self._tried.get(name)):
                continue
            lock = self.lock(name)
            if lock.acquire(blocking=False):  # one slow classifier must not hold up the others
                try:
                    self.catch_up(name)
                finally:
                    lock.release()
                self._tried[name] = live.get(name)
        self._tried = {name: tried for name, tried in self._tried.items() if name in live}

    def _serving(self, name: str) -> tuple[int, int] | None:
        served = self._served.get(name)
        return None if served is None else (served.classifier_id, served.number)
