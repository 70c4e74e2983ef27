"""Edits samples. A sample's old row stays, for the jobs that were submitted with it. Lock the classifier first."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import ColumnElement, bindparam, insert, literal, select, update
from sqlalchemy.orm import Session

from zslserver.store.database import in_pieces, unplanned
from zslserver.store.samples.contents import Place
from zslserver.store.samples.snapshots import TRAIN
from zslserver.store.tables import Classifier, Json, Sample, SampleBatch


def revise(session: Session, classifier: Classifier, ended: Sequence[Json], begun: Sequence[Json]) -> None:
    """Make the next revision of the samples."""
    classifier.sample_revision += 1
    key, connection = Sample.__table__.primary_key, session.connection()
    ending = update(Sample).where(*(column == bindparam(f"old_{column.name}") for column in key))
    keys = [{f"old_{column.name}": row[column.name] for column in key} for row in ended]
    if keys:
        connection.execute(ending.values(end_revision=classifier.sample_revision), keys)
    if begun:
        connection.execute(insert(Sample), [row | {"first_revision": classifier.sample_revision} for row in begun])
    gained, lost = (Counter(row["split"] for row in rows) for rows in (begun, ended))
    classifier.sample_counts = dict(Counter(classifier.sample_counts) + gained - lost)


def end_replaced(session: Session, classifier: Classifier, deleted_ids: Collection[str]) -> list[Place]:
    """End the samples that these deleted ones had replaced, so that no undo brings them back. Return their places."""
    revision, places = classifier.sample_revision, list[Place]()
    ending = update(Sample).values(end_revision=revision).returning(Sample.batch_id, Sample.position)
    ending = ending.where(Sample.classifier_id == unplanned(classifier.id), *_open_rows(revision))
    for piece in in_pieces(deleted_ids):
        ended = session.connection().execute(ending.where(Sample.sample_id.in_(piece)))
        places += [(batch_id, position) for batch_id, position in ended]
    return places


def merge(session: Session, classifier: Classifier, targets: Mapping[int, int]) -> set[int]:
    """Give each class's samples to its target, and return the targets that gained training samples."""
    classifier.sample_revision += 1
    revision, connection, gainers = classifier.sample_revision, session.connection(), set()
    for source, target in targets.items():
        of_source = Sample.classifier_id == classifier.id, Sample.class_id == source
        connection.execute(update(Sample).where(*of_source, *_open_rows(revision)).values(end_revision=revision))
        changed = {"class_id": target, "first_revision": revision, "end_revision": None}
        columns = Sample.__table__.columns
        moved = select(*(literal(changed[c.name], c.type) if c.name in changed else c for c in columns))
        moved = moved.where(*of_source, Sample.end_revision == revision)
        connection.execute(insert(Sample).from_select(columns.keys(), moved))
        if connection.execute(moved.where(TRAIN).limit(1)).first():
            gainers.add(target)
    return gainers


def _open_rows(revision: int) -> tuple[ColumnElement[bool], ...]:
    """The rows of today's samples, and of replaced ones, which an undo may bring back."""
    batch = select(SampleBatch.id).where(SampleBatch.id == Sample.batch_id, SampleBatch.holds_at(revision))
    return Sample.end_revision.is_(None), batch.exists()
