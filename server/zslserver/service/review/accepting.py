"""Making a class of some stored samples, in one step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslengine.checks import check_name, check_names
from zslengine.errors import NotPossibleError
from zslserver.service.backend import Backend
from zslserver.service.classes import editing, encoding, wording
from zslserver.service.classes.changing import taken_after
from zslserver.service.classes.editing import ClassChange
from zslserver.service.encoders.finding import has_encoder
from zslserver.service.records import MOST_EXAMPLES
from zslserver.service.review.showing import found_samples
from zslserver.service.samples.changing import SampleChange, relabel
from zslserver.service.versions.reading import load_version
from zslserver.service.writes import ClassifierWrite
from zslserver.store import undo_steps
from zslserver.store.samples.snapshots import LOCATION, Snapshot
from zslserver.store.tables import Classifier, Json
from zslserver.values import Purpose, RequestKey


@dataclass(frozen=True)
class Acceptance:
    version: int  # 0 if none is live
    warnings: list[str]


def accept_group(
    backend: Backend,
    name: str,
    class_name: str,
    descriptions: Sequence[str],
    ids: Sequence[str],
    key: RequestKey,
    is_wanted: Callable[[], bool],
) -> Acceptance:
    write, change = ClassifierWrite(backend, name, key), ClassChange("the class", class_name, create=True)
    check_name(class_name, "name")
    check_names(ids, "ids")
    if not (write.is_retry or has_encoder(backend, write.classifier, Purpose.DESCRIPTIONS)):
        change = replace(change, prototype=_prototype_of(backend, name, write.classifier, ids))
    changes, warnings = [replace(change, descriptions=descriptions)], list[str]()
    if not write.is_retry:
        editing.check(changes, write.classifier)
        changes, warnings = encoding.encoded(backend, write.classifier, changes, is_wanted)

    def edit(session: Session, classifier: Classifier) -> Json:
        start, version = undo_steps.Start.of(classifier), 0
        found_samples(session, classifier, ids)
        editing.apply(session, classifier, changes, examples_blob=0)
        labellings = [SampleChange(sample_id, class_name) for sample_id in ids]
        relabel(session, classifier, labellings, {class_name: classifier.last_class_id})
        undo_steps.record(session, classifier, start, added_class_ids=[classifier.last_class_id])
        if live := write.live_model(session, classifier):
            version = write.publish(session, classifier, live, wording.cause_of(changes))
        revisions = [classifier.sample_revision, classifier.class_revision]
        return {"version": version, "warnings": warnings, "revisions": revisions}

    outcome = write.commit(edit)
    taken = taken_after(backend, write.classifier, backend.registry.serving(name), outcome, [class_name])
    return Acceptance(outcome["version"], outcome["warnings"] + (wording.warnings_on(taken) if taken else []))


def _prototype_of(backend: Backend, name: str, classifier: Classifier, ids: Sequence[str]) -> Floats:
    """The samples' mean or, where prototypes lie in another space, a blend of their likeliest classes' own."""
    with backend.database.read() as session:
        found = found_samples(session, classifier, ids[:MOST_EXAMPLES])
    locations = np.array([(row.blob_id, row.chunk_rows, row.position, 0) for row in found], LOCATION)
    rows = Snapshot.of(classifier).rows(backend.database, locations)
    if classifier.shared_space:
        return rows.mean(axis=0)
    if not classifier.live_version:
        raise NotPossibleError(
            f"{name!r} has no model yet that could give the class a prototype; train it, or register the class with one"
        )
    model = load_version(backend, name, 0)[2].model
    return model.predict_proba(rows).mean(axis=0) @ model.classes.prototypes
