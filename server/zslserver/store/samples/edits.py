"""Labels, relabels and deletes samples. A sample's old row stays, for the jobs that were submitted with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, insert, literal, select, update
from sqlalchemy.orm import Session

from zslengine.checks import check_name, check_names, quoted, unknown_class
from zslserver.errors import NotFoundError
from zslserver.store import classes
from zslserver.store.samples import sample_ids
from zslserver.store.samples.snapshots import TRAIN, Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Json, Sample, SampleBatch, Split


@dataclass(frozen=True)
class SampleChange:
    id: str
    label: str | None  # None takes the label away
    delete: bool = False


def check(changes: Sequence[SampleChange]) -> None:
    for index, change in enumerate(changes):
        check_name(change.id, f"changes[{index}].id")
        if change.label is not None:
            check_name(change.label, f"changes[{index}].label")
    check_names([change.id for change in changes], "changes")


def apply(session: Session, classifier: Classifier, changes: Sequence[SampleChange]) -> list[ClassDefinition]:
    """Return the classes that gained or lost training samples. The classifier must be locked."""
    found = sample_ids.find(session, Snapshot.of(classifier), [change.id for change in changes])
    class_ids = _class_ids(session, classifier, changes)
    ended: list[Json] = []
    begun: list[Json] = []
    for index, change in enumerate(changes):
        if change.id not in found:
            raise NotFoundError(f"changes[{index}].id is {quoted(change.id)}, which is not a sample; list the samples")
        old = {column.name: getattr(found[change.id], column.name) for column in Sample.__table__.columns}
        new = _relabelled(old, class_ids[change.label] if change.label else None)
        if change.delete or new != old:
            ended.append(old)
            begun += [] if change.delete else [new]
    if not ended:
        return []
    _rewrite(session, classifier, ended, begun)
    touched = {row["class_id"] for row in (*ended, *begun) if row["split"] == Split.TRAIN}
    definitions = classes.current(session, classifier.id, ClassDefinition.class_id, touched)
    # A new definition is how a running job, or a model promoted later, learns that a class's examples changed.
    classes.revise(session, classifier, definitions, [*map(classes.Definition.of, definitions)])
    return sorted(definitions, key=lambda row: row.class_id)


def merge(session: Session, classifier: Classifier, targets: Mapping[int, int]) -> set[int]:
    """Give each class's samples to its target, and return the targets that gained training samples."""
    classifier.sample_revision += 1
    revision, connection, gainers = classifier.sample_revision, session.connection(), set()
    whole = select(SampleBatch.id).where(SampleBatch.id == Sample.batch_id, SampleBatch.revision.is_not(None)).exists()
    for source, target in targets.items():
        own = (Sample.classifier_id == classifier.id, Sample.class_id == source)
        connection.execute(
            update(Sample).where(*own, Sample.end_revision.is_(None), whole).values(end_revision=revision)
        )
        changed = {"class_id": target, "first_revision": revision, "end_revision": None}
        columns = Sample.__table__.columns
        moved = select(*(literal(changed[c.name], c.type) if c.name in changed else c for c in columns))
        moved = moved.where(*own, Sample.end_revision == revision)
        connection.execute(insert(Sample).from_select(columns.keys(), moved))
        if connection.execute(moved.where(TRAIN).limit(1)).first():
            gainers.add(target)
    return gainers


def _class_ids(session: Session, classifier: Classifier, changes: Sequence[SampleChange]) -> dict[str, int]:
    labels = {change.label for change in changes if change.label}
    ids = {row.name: row.class_id for row in classes.current(session, classifier.id, ClassDefinition.name, labels)}
    for index, change in enumerate(changes):
        if change.label and change.label not in ids:
            known = classes.ids_by_name(session, classifier.id, classifier.class_revision)
            raise unknown_class(change.label, known, f"changes[{index}].label")
    return ids


def _relabelled(row: Json, class_id: int | None) -> Json:
    if class_id is None:
        return row | {"class_id": None, "split": Split.UNLABELED.value, "test_unseen": False}
    return row | {"class_id": class_id, "split": Split.TRAIN.value if row["split"] == Split.UNLABELED else row["split"]}


def _rewrite(session: Session, classifier: Classifier, ended: Sequence[Json], begun: Sequence[Json]) -> None:
    classifier.sample_revision += 1
    key, connection = Sample.__table__.primary_key, session.connection()
    ending = update(Sample).where(*(column == bindparam(f"own_{column.name}") for column in key))
    keys = [{f"own_{column.name}": row[column.name] for column in key} for row in ended]
    connection.execute(ending.values(end_revision=classifier.sample_revision), keys)
    if begun:
        connection.execute(insert(Sample), [row | {"first_revision": classifier.sample_revision} for row in begun])
    gained, lost = (Counter(row["split"] for row in rows) for rows in (begun, ended))
    classifier.sample_counts = dict(Counter(classifier.sample_counts) + gained - lost)
