"""Writes that change what is served. Each is one transaction, and this server serves its result before it returns."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from zslengine.evaluation.hardness import ClassOutlook, assess
from zslserver.serving import wording
from zslserver.serving.registry import Registry
from zslserver.serving.runtime import ServedVersion
from zslserver.store import class_changes, classes, classifiers, promotion
from zslserver.store.class_changes import ClassChange
from zslserver.store.database import Database
from zslserver.store.models import models, versions
from zslserver.store.models.models import LoadedModel
from zslserver.store.records import RecordWriter
from zslserver.store.requests import RequestKey, earlier_outcome
from zslserver.store.samples import batches
from zslserver.store.samples import edits as sample_changes
from zslserver.store.samples.edits import SampleChange
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Json, Version


@dataclass(frozen=True)
class ChangedClasses:
    version: int  # 0 if none is live
    first_new_id: int
    outlooks: list[ClassOutlook]
    notes: list[str]


class Change:
    """One call's change of one classifier. A method that returns `Json` returns the fields of its reply."""

    def __init__(self, database: Database, registry: Registry, name: str, key: RequestKey) -> None:
        self._database, self._registry, self._name, self._key = database, registry, name, key
        self._writer = RecordWriter(database)
        self._base: LoadedModel | None = None  # kept from one run of the write to the next
        self._served: ServedVersion | None = None  # just after the write
        with database.read() as session:
            self._earlier = earlier_outcome(session, key)
            self._classifier = classifiers.named(session, name)

    def change_classes(self, changes: Sequence[ClassChange]) -> ChangedClasses:
        class_changes.check(changes, self._classifier)

        def edit(session: Session, classifier: Classifier) -> Json:
            outcome: Json = {"first_id": classifier.last_class_id + 1, "version": 0}
            renamed = class_changes.apply(session, classifier, changes, examples_blob)
            if live := self._live_model(session, classifier):
                outcome["version"] = self._publish(session, classifier, live, wording.cause_of(changes), renamed)
                outcome["notes"] = wording.notes_on(changes, live)
            return outcome | {"revisions": [classifier.sample_revision, classifier.class_revision]}

        examples = [np.asarray(change.examples) for change in changes if len(change.examples) and not self._earlier]
        with batches.staged(self._database, examples) as examples_blob, self._registry.lock(self._name):
            self._anticipate(changes)
            outcome = self._write(edit)
        outlooks = self._outlooks(outcome, [change.final_name for change in changes if change.prototype is not None])
        return ChangedClasses(outcome["version"], outcome["first_id"], outlooks, outcome.get("notes", []))

    def change_samples(self, changes: Sequence[SampleChange]) -> Json:
        sample_changes.check(changes)

        def edit(session: Session, classifier: Classifier) -> Json:
            touched, updated = sample_changes.apply(session, classifier, changes), []
            if touched and (live := self._live_model(session, classifier)):
                updated = [row.name for row in touched if live.takes_examples(row.name)]
                if updated:
                    self._publish(session, classifier, live, f"changed the examples of {wording.listed(updated)}")
            return {"version": classifier.live_version, "updated_classes": updated}

        return self._write(edit)

    def promote(self, number: int) -> Json:
        def edit(session: Session, classifier: Classifier) -> Json:
            version = versions.numbered(session, classifier, number)
            base = self._model_of(session, version)
            return {"version": promotion.promote(session, classifier, version, base, self._writer)}

        self._load_ahead(number)
        return self._write(edit)

    def roll_back(self, number: int) -> Json:
        def edit(session: Session, classifier: Classifier) -> Json:
            return promotion.roll_back(session, classifier, versions.numbered(session, classifier, number))

        self._load_ahead(number)
        return self._write(edit)

    def delete_version(self, number: int) -> Json:
        def edit(session: Session, classifier: Classifier) -> Json:
            versions.remove(session, classifier, number)
            return {}

        return self._write(edit)

    def prune(self, keep: int) -> Json:
        return self._write(lambda session, classifier: {"deleted_count": versions.prune(session, classifier, keep)})

    def _write(self, edit: Callable[[Session, Classifier], Json]) -> Json:
        def locked(session: Session) -> Json:
            return edit(session, classifiers.by_id(session, self._classifier.id, lock=True))

        with self._registry.lock(self._name):
            outcome = self._writer.write(self._key, locked)
            self._registry.catch_up(self._name, self._base)
            self._served = self._registry.serving(self._name)
        return outcome

    def _anticipate(self, changes: Sequence[ClassChange]) -> None:
        added = {
            own.name: own.prototype
            for own in changes
            if own.create and own.prototype is not None and not len(own.examples)
        }
        served = self._registry.at_hand(self._name)
        if len(added) == len(changes) and served and served.classifier_id == self._classifier.id:
            self._writer.anticipate(served, Snapshot.of(self._classifier), added)

    def _load_ahead(self, number: int) -> None:
        """Before the lock is taken, since it is slow; and so that a damaged version never goes live."""
        if self._earlier is None:
            with self._database.read() as session:
                self._model_of(session, versions.numbered(session, self._classifier, number))

    def _live_model(self, session: Session, classifier: Classifier) -> LoadedModel | None:
        return self._model_of(session, versions.get(session, classifier)) if classifier.live_version else None

    def _model_of(self, session: Session, version: Version) -> LoadedModel:
        self._base = models.load(session, version, self._base or self._registry.at_hand(self._name))
        return self._base

    def _publish(
        self, session: Session, classifier: Classifier, live: LoadedModel, cause: str, renamed: Collection[int] = ()
    ) -> int:
        intake = self._writer.take_in(session, classifier, live, renamed)
        return versions.publish(session, classifier, live.model_id, intake.unseen_count, cause)

    def _outlooks(self, outcome: Json, class_names: Sequence[str]) -> list[ClassOutlook]:
        """Among the classes as the change left them, so that a retry gets the same answer."""
        if not class_names:
            return []
        classifier, served = self._classifier, self._served
        if served and (served.classifier_id, served.number) == (classifier.id, outcome["version"]):
            known = served.model.classes
            names, prototypes, seen = known.names, known.prototypes, known.seen
        else:
            # The first release recorded no revisions.
            revisions = outcome.get("revisions", [classifier.sample_revision, classifier.class_revision])
            samples = Snapshot(classifier.id, classifier.feature_width, *revisions)
            with self._database.read() as session:
                version = session.get(Version, (classifier.id, outcome["version"]))
                names, prototypes, seen = classes.as_arrays(session, version or samples, classifier.prototype_width)
        unseen = {name: position for position, name in enumerate(names) if not seen[position]}
        return assess(names, prototypes, seen, [unseen[name] for name in class_names if name in unseen])
