"""Labelling, relabelling and deleting samples."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from zslengine.checks import check_name, check_names, quoted
from zslserver.errors import NotFoundError
from zslserver.service.backend import Backend
from zslserver.service.classes.labels import Labels
from zslserver.service.classes.wording import listed
from zslserver.service.records import awaiting_training
from zslserver.service.writes import ClassifierWrite
from zslserver.store import classes, undo_steps
from zslserver.store.samples import contents, edits, sample_ids, traffic
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Json, Sample, SampleBatch
from zslserver.values import RequestKey, Split


@dataclass(frozen=True)
class SampleChange:
    id: str
    label: str | None  # None takes the label away
    delete: bool = False
    corrects_test_sample: bool = False  # otherwise a test sample's label only scores models


@dataclass(frozen=True)
class SampleUpdate:
    version: int  # the live one
    updated_classes: list[str]  # those whose records changed at once
    warnings: list[str] = field(default_factory=list)
    skipped_ids: list[str] = field(default_factory=list)


def change_samples(
    backend: Backend, name: str, changes: Sequence[SampleChange], key: RequestKey, undo_group: str = ""
) -> SampleUpdate:
    write = ClassifierWrite(backend, name, key)
    places: dict[str, str] = {}
    for index, change in enumerate(changes):
        check_name(change.id, f"changes[{index}].id")
        if change.label is not None:
            check_name(change.label, places.setdefault(change.label, f"changes[{index}].label"))
    check_names([change.id for change in changes], "changes")

    def edit(session: Session, classifier: Classifier) -> Json:
        start = undo_steps.Start.of(classifier)
        gone = _gone_from_traffic(session, classifier, changes)
        outcome = apply_changes(write, changes, places, session, classifier, skipped=set(gone))
        if gone:
            outcome["skipped_ids"] = gone
            outcome["warnings"].append(f"skipped {listed(gone)}, which the sample of live traffic no longer holds")
        if not all(change.delete for change in changes):
            undo_steps.record(session, classifier, start, undo_group)
        return outcome

    return SampleUpdate(**write.commit(edit))


def _gone_from_traffic(session: Session, classifier: Classifier, changes: Sequence[SampleChange]) -> list[str]:
    """Rows may be evicted while a person labels them, which must not cost the other answers."""
    if (batch := traffic.batch_of(session, classifier.id)) is None:
        return []
    labelled = (change.id for change in changes if change.label)
    sampled = [sample_id for sample_id in labelled if _was_sampled(batch, sample_id)]
    found = sample_ids.find(session, Snapshot.of(classifier), sampled)
    gone = [sample_id for sample_id in sampled if sample_id not in found]
    if len(gone) == len(changes):
        raise NotFoundError(f"the sample of live traffic no longer holds {listed(gone)}; ask for new rows to label")
    return gone


def _was_sampled(batch: SampleBatch, sample_id: str) -> bool:
    position = sample_id.rpartition(":")[2]
    if not (position.isdecimal() and int(position) < (batch.next_position or 0)):
        return False
    return sample_id == sample_ids.of_place(batch.revision or 0, int(position))


def apply_changes(
    write: ClassifierWrite,
    changes: Sequence[SampleChange],
    places: Mapping[str, str],
    session: Session,
    classifier: Classifier,
    skipped: Container[str] = (),
) -> Json:
    """`places` says where each label is in the request."""
    labels = Labels()
    labels.look_up(session, classifier, places)
    touched, updated = relabel(session, classifier, changes, labels.ids, skipped), []
    if touched and (live := write.live_model(session, classifier)):
        waiting = awaiting_training(session, classifier, live, [row.class_id for row in touched])
        updated = [row.name for row in touched if live.takes_examples(row.name) and row.class_id not in waiting]
        if updated:
            write.publish(session, classifier, live, f"changed the examples of {listed(updated)}")
    return {"version": classifier.live_version, "updated_classes": updated, "warnings": labels.warnings()}


def relabel(
    session: Session,
    classifier: Classifier,
    changes: Sequence[SampleChange],
    class_ids: Mapping[str, int],
    skipped: Container[str] = (),
) -> list[ClassDefinition]:
    """Return the classes that gained or lost training samples."""
    found = sample_ids.find(session, Snapshot.of(classifier), [change.id for change in changes])
    ended: list[Json] = []
    begun: list[Json] = []
    touched: set[int] = set()
    for index, change in enumerate(changes):
        if change.id in skipped:
            continue
        if change.id not in found:
            raise NotFoundError(f"changes[{index}].id is {quoted(change.id)}, which is not a sample; list the samples")
        old = {column.name: getattr(found[change.id], column.name) for column in Sample.__table__.columns}
        new = _relabelled(old, class_ids[change.label] if change.label else None)
        if change.delete or new != old:
            touched |= {row["class_id"] for row in (old, old if change.delete else new) if row["split"] == Split.TRAIN}
        # Even the label that a sample has already is a correction, since the model may give it another.
        corrects = new["split"] == Split.TRAIN or change.corrects_test_sample or old["corrected_at"]
        corrects = corrects and change.label and classifier.live_version
        new["corrected_at"] = classifier.sample_revision + 1 if corrects else None
        if change.delete or new != old:
            ended.append(old)
            begun += [] if change.delete else [new]
    if not ended:
        return []
    edits.revise(session, classifier, ended, begun)
    deleted = [found[change.id] for change in changes if change.delete]
    replaced = edits.end_replaced(session, classifier, [row.sample_id for row in deleted if row.sample_id])
    contents.erase(session, [*replaced, *((row.batch_id, row.position) for row in deleted)])
    definitions = classes.current(session, classifier.id, ClassDefinition.class_id, touched)
    # A new definition is how a running job, or a model promoted later, learns that a class's examples changed.
    classes.revise(session, classifier, definitions, [*map(classes.Definition.of, definitions)])
    return sorted(definitions, key=lambda row: row.class_id)


def _relabelled(row: Json, class_id: int | None) -> Json:
    if class_id is None:
        return row | {"class_id": None, "split": Split.UNLABELED.value, "test_unseen": False}
    return row | {"class_id": class_id, "split": Split.TRAIN.value if row["split"] == Split.UNLABELED else row["split"]}
