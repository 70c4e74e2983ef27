"""A write that may change what is served. It is one transaction, and its result is served before it returns."""

from collections.abc import Callable, Collection

from sqlalchemy.orm import Session

from zslserver.service.backend import Backend
from zslserver.service.records import RecordWriter
from zslserver.store import classifiers
from zslserver.store.models import loading, versions
from zslserver.store.models.loading import LoadedModel
from zslserver.store.requests import earlier_outcome
from zslserver.store.tables import Classifier, Json, Version
from zslserver.values import RequestKey


class ClassifierWrite:
    """One call's change of one classifier."""

    def __init__(self, backend: Backend, name: str, key: RequestKey) -> None:
        self.records = RecordWriter(backend.database, backend.registry.tuned)
        self._registry, self._name, self._key = backend.registry, name, key
        self._loaded: LoadedModel | None = None  # kept from one run of the transaction to the next
        with backend.database.read() as session:
            self.is_retry = earlier_outcome(session, key) is not None
            self.classifier = classifiers.named(session, name)

    def commit(self, edit: Callable[[Session, Classifier], Json]) -> Json:
        """Run `edit` on the locked classifier. What it returns is stored, and a retry of the call gets the same."""

        def edit_locked(session: Session) -> Json:
            return edit(session, classifiers.by_id(session, self.classifier.id, lock=True))

        with self._registry.lock(self._name):
            outcome = self.records.write(self._key, edit_locked)
            self._registry.catch_up(self._name, self._loaded)
        return outcome

    def model_of(self, session: Session, version: Version) -> LoadedModel:
        self._loaded = loading.load(session, version, self._loaded or self._registry.loaded_model(self._name))
        return self._loaded

    def live_model(self, session: Session, classifier: Classifier) -> LoadedModel | None:
        return self.model_of(session, versions.get(session, classifier)) if classifier.live_version else None

    def publish(
        self, session: Session, classifier: Classifier, live: LoadedModel, cause: str, renamed: Collection[int] = ()
    ) -> int:
        """Make a new live version from the live model and the classes as they stand."""
        plan = self.records.plan(session, classifier, live, renamed)
        return versions.publish(session, classifier, live.model_id, plan.unseen_count, cause)
