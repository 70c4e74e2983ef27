"""Edits samples. A sample's old row stays, for the jobs that were submitted with it. Lock the classifier first."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, insert, literal, select, update
from sqlalchemy.orm import Session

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


def merge(session: Session, classifier: Classifier, targets: Mapping[int, int]) -> set[int]:
    """Give each class's samples to its target, and return the targets that gained training samples."""
    classifier.sample_revision += 1
    revision, connection, gainers = classifier.sample_revision, session.connection(), set()
    batch = select(SampleBatch.id).where(SampleBatch.id == Sample.batch_id)
    is_current = Sample.end_revision.is_(None), batch.where(SampleBatch.revision.is_not(None)).exists()
    for source, target in targets.items():
        of_source = Sample.classifier_id == classifier.id, Sample.class_id == source
        connection.execute(update(Sample).where(*of_source, *is_current).values(end_revision=revision))
        changed = {"class_id": target, "first_revision": revision, "end_revision": None}
        columns = Sample.__table__.columns
        moved = select(*(literal(changed[c.name], c.type) if c.name in changed else c for c in columns))
        moved = moved.where(*of_source, Sample.end_revision == revision)
        connection.execute(insert(Sample).from_select(columns.keys(), moved))
        if connection.execute(moved.where(TRAIN).limit(1)).first():
            gainers.add(target)
    return gainers
