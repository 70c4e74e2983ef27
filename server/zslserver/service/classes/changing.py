"""Changing classes while they are served: check the changes, apply them, and publish a version that has them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from zslengine.arrays import Mask
from zslengine.evaluation.hardness import ClassOutlook, assess
from zslengine.evaluation.taken_rows import TakenRows
from zslserver.errors import AbortedError, CorruptDataError, NewerModelError
from zslserver.service.backend import Backend
from zslserver.service.classes import editing, encoding, taking, wording
from zslserver.service.classes.editing import ClassChange
from zslserver.service.writes import ClassifierWrite
from zslserver.serving.runtime import ServedVersion
from zslserver.serving.scoring.turns import LARGE_MODELS
from zslserver.store import classes, undo_steps
from zslserver.store.models import loading
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples import batches
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Json, Version
from zslserver.values import RequestKey


@dataclass(frozen=True)
class ClassUpdate:
    version: int  # 0 if none is live
    first_new_id: int  # new classes are numbered from here, in the order of the changes
    outlooks: list[ClassOutlook]  # for the unseen classes that were given a prototype
    notes: list[str]
    warnings: list[str]
    taken: TakenRows | None


@LARGE_MODELS.leaving_a_core()
def change_classes(
    backend: Backend,
    name: str,
    changes: Sequence[ClassChange],
    key: RequestKey,
    is_wanted: Callable[[], bool],
    undo_group: str = "",
) -> ClassUpdate:
    write = ClassifierWrite(backend, name, key)
    with backend.database.read() as session:
        changes, former = editing.with_current_names(session, write.classifier, changes)
    editing.check(changes, write.classifier)
    changes, warnings = encoding.encoded(backend, write.classifier, changes, is_wanted)
    editing.check_encoded(changes, write.classifier)

    def edit(session: Session, classifier: Classifier) -> Json:
        outcome: Json = {"first_id": classifier.last_class_id + 1, "version": 0}
        start = undo_steps.Start.of(classifier)
        renamed = editing.apply(session, classifier, changes, examples_blob)
        if examples_blob or (undo_group and any(change.create for change in changes)):
            undo_steps.record(
                session, classifier, start, undo_group, range(outcome["first_id"], classifier.last_class_id + 1)
            )
        if live := write.live_model(session, classifier):
            outcome["version"] = write.publish(session, classifier, live, wording.cause_of(changes), renamed)
            outcome["notes"] = wording.notes_on(changes, live)
        return outcome | {"revisions": [classifier.sample_revision, classifier.class_revision]}

    examples = [np.asarray(change.examples) for change in changes if len(change.examples) and not write.is_retry]
    with batches.staged(backend.database, examples) as examples_blob, backend.registry.lock(name):
        added = {
            change.name: (change.prototype, classes.words_of(change))
            for change in changes
            if change.create and change.prototype is not None and not len(change.examples)
        }
        loaded = backend.registry.loaded_model(name)
        if len(added) == len(changes) and loaded and loaded.classifier_id == write.classifier.id:
            write.records.build_ahead(loaded, Snapshot.of(write.classifier), added)
        outcome, served = write.commit(edit), backend.registry.serving(name)
    described = [change.final_name for change in changes if change.prototype is not None]
    appended_to = loaded if all(change.create for change in changes) else None
    outlooks = _outlooks(backend, write.classifier, served, outcome, described, appended_to) if described else []
    moved = [change.final_name for change in changes if change.prototype is not None or len(change.examples)]
    taken = taken_after(backend, write.classifier, served, outcome, moved) if moved and outcome["version"] else None
    warnings += former + (wording.warnings_on(taken) if taken else [])
    return ClassUpdate(outcome["version"], outcome["first_id"], outlooks, outcome.get("notes", []), warnings, taken)


def _outlooks(
    backend: Backend,
    classifier: Classifier,
    served: ServedVersion | None,
    outcome: Json,
    class_names: Sequence[str],
    appended_to: LoadedModel | None,
) -> list[ClassOutlook]:
    """Rank these classes among all the classes as the change left them, so that a retry gets the same answer."""
    if served and (served.classifier_id, served.number) == (classifier.id, outcome["version"]):
        loaded, known, earlier = served.loaded, served.model.classes, None
        if appended_to and (appended_to.model_id, appended_to.class_revision + 1) == (
            loaded.model_id,
            loaded.class_revision,
        ):
            earlier = backend.last_neighbours.get(appended_to)
        chosen = _unseen_among(class_names, known.positions, known.seen)
        outlooks, backend.last_neighbours[loaded] = assess(known.names, known.prototypes, known.seen, chosen, earlier)
        return outlooks
    samples = _samples_after(classifier, outcome)
    with backend.database.read() as session:
        version = session.get(Version, (classifier.id, outcome["version"]))
        names, prototypes, seen = classes.as_arrays(session, version or samples, classifier.prototype_width)
    chosen = _unseen_among(class_names, {name: position for position, name in enumerate(names)}, seen)
    return assess(names, prototypes, seen, chosen)[0]


def _unseen_among(names: Sequence[str], positions: Mapping[str, int], seen: Mask) -> list[int]:
    return [positions[name] for name in names if name in positions and not seen[positions[name]]]


def taken_after(
    backend: Backend, classifier: Classifier, served: ServedVersion | None, outcome: Json, class_names: Sequence[str]
) -> TakenRows | None:
    """The change is already made, so stored data that cannot be read costs only this report."""
    with suppress(AbortedError, CorruptDataError, NewerModelError):
        loaded = served.loaded if served and served.classifier_id == classifier.id else None
        if loaded is None or (served and served.number != outcome["version"]):
            with backend.database.read() as session:
                version = session.get(Version, (classifier.id, outcome["version"]))
                loaded = loading.load(session, version, loaded) if version else None
        known = loaded.model.classes.positions if loaded else {}
        if loaded and (at_once := [name for name in class_names if name in known and loaded.takes_examples(name)]):
            return taking.taken_by(backend, loaded, _samples_after(classifier, outcome), at_once)
    return None


def _samples_after(classifier: Classifier, outcome: Json) -> Snapshot:
    # An outcome that release 0.1 stored has no revisions.
    revisions = outcome.get("revisions", [classifier.sample_revision, classifier.class_revision])
    return Snapshot(classifier.id, classifier.feature_width, *revisions)
