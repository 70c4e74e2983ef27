"""Lists samples, with the names of their classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import case, select
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslengine.checks import check_name, unknown_class
from zslserver.store.database import Database
from zslserver.store.samples import sample_ids
from zslserver.store.samples.snapshots import NO_PLACES, UPLOAD_ORDER, Snapshot
from zslserver.store.tables import ClassDefinition, Sample, SampleBatch, Split


class ListedSample(NamedTuple):
    id: str
    split: Split
    label: str
    class_removed: bool
    place: tuple[int, int]  # its batch's revision, and its position
    stored_at: tuple[int, int, int, int]  # as in `Places`


def page(
    session: Session, snapshot: Snapshot, split: Split | None, label: str, start: tuple[int, int], size: int
) -> list[ListedSample]:
    labels, (first_batch, first_position) = _labels(session, snapshot), start
    query = snapshot.select(*sample_ids.COLUMNS, SampleBatch.chunk_rows).where(
        SampleBatch.revision >= first_batch,
        Sample.position >= case((SampleBatch.revision == first_batch, first_position), else_=0),
    )
    if split:
        query = query.where(Sample.split == split)
    if label:
        check_name(label, "label")
        class_ids = [class_id for class_id, (name, _) in labels.items() if name == label]
        if not class_ids:
            raise unknown_class(label, [name for name, _ in labels.values()], "label")
        query = query.where(Sample.classifier_id == snapshot.classifier_id, Sample.class_id.in_(class_ids))
    return [
        ListedSample(
            sample_ids.of(row),
            Split(row.split),
            *labels.get(row.class_id, ("", False)),
            (row.revision, row.position),
            (row.blob_id, row.chunk_rows, row.position, 0),
        )
        for row in session.execute(query.order_by(*UPLOAD_ORDER).limit(size))
    ]


def features_of(database: Database, snapshot: Snapshot, samples: Sequence[ListedSample]) -> Floats:
    return snapshot.rows(database, np.array([own.stored_at for own in samples], NO_PLACES.dtype))


def _labels(session: Session, snapshot: Snapshot) -> dict[int, tuple[str, bool]]:
    """Each class's name, and whether it is removed. One that the snapshot's revision lacks goes by its last name."""
    held = ClassDefinition.holds_at(snapshot.class_revision).label("held")
    query = select(ClassDefinition.class_id, ClassDefinition.name, ClassDefinition.end_revision, held)
    query = query.filter_by(classifier_id=snapshot.classifier_id).order_by(held, ClassDefinition.first_revision)
    return {
        class_id: (name, not is_held and end is not None) for class_id, name, end, is_held in session.execute(query)
    }
