"""The classes that an upload brings. They are added with its samples, so a failed upload leaves none behind."""

from collections.abc import Callable, Sequence

from sqlalchemy.orm import Session

from zslapi.limits import MOST_CLASSES
from zslapi.names import Spellings
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.service.backend import Backend
from zslserver.service.classes import editing, encoding, wording
from zslserver.service.classes.changing import taken_after
from zslserver.service.classes.editing import ClassChange
from zslserver.service.writes import ClassifierWrite
from zslserver.store import classifiers
from zslserver.store.tables import Classifier, Json
from zslserver.store.undo_steps import Start
from zslserver.values import RequestKey


class NewClasses:
    def __init__(self, backend: Backend, classifier: Classifier, is_wanted: Callable[[], bool]) -> None:
        self._backend, self._classifier, self._is_wanted = backend, classifier, is_wanted
        self._changes: list[ClassChange] = []
        self._is_closed = False
        self.ids: dict[str, int] = {}  # by name, once it is closed
        self._spellings = Spellings(())
        self.warnings: list[str] = []

    def add(self, changes: Sequence[ClassChange]) -> None:
        if changes and self._is_closed:
            raise InvalidInputError("classes came after samples, so nothing was stored; send all the classes first")
        self._changes += changes
        if len(self._changes) > MOST_CLASSES:
            raise LimitError(f"a classifier holds at most {MOST_CLASSES} classes; put the rest in another")

    def close(self) -> None:
        """Check and encode the classes, and reserve their ids, which the samples are stored with."""
        if self._changes and not self._is_closed:
            editing.check(self._changes, self._classifier)
            changes, self.warnings = encoding.encoded(self._backend, self._classifier, self._changes, self._is_wanted)
            editing.check_encoded(changes, self._classifier)
            with self._backend.database.write() as session:
                classifier = classifiers.by_id(session, self._classifier.id, lock=True)
                self._changes = editing.reserve_ids(session, classifier, changes)
            self.ids = {change.name: change.class_id for change in self._changes if change.class_id}
            self._spellings = Spellings(self.ids)
        self._is_closed = True

    def ids_of(self, labels: Sequence[str]) -> dict[str, int]:
        """Of those of the labels that name one of these classes."""
        return {label: self.ids[self._spellings.of(label)] for label in set(labels) if label in self._spellings}

    def commit(self, key: RequestKey, store_samples: Callable[[Session, Classifier, Start], Json]) -> Json:
        """Add the classes and the samples in one transaction."""
        name = self._classifier.name or ""
        write = ClassifierWrite(self._backend, name, key)

        def edit(session: Session, _: Classifier) -> Json:
            classifier = classifiers.by_id(session, self._classifier.id)  # not a newer one of the same name
            start, version = Start.of(classifier), 0
            editing.apply(session, classifier, self._changes, 0)
            # As for any other class, the model learns from uploaded samples only when it is trained.
            if live := write.live_model(session, classifier):
                version = write.publish(session, classifier, live, wording.cause_of(self._changes))
            revisions = [classifier.sample_revision, classifier.class_revision]
            return store_samples(session, classifier, start) | {"version": version, "revisions": revisions}

        outcome = write.commit(edit)
        served = self._backend.registry.serving(name) if outcome["version"] else None
        taken = taken_after(self._backend, self._classifier, served, outcome, [*self.ids]) if served else None
        return outcome | {"warnings": outcome["warnings"] + (wording.warnings_on(taken) if taken else [])}
