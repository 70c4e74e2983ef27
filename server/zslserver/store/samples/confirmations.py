"""The labels that a person has checked. One counts only while its sample has that class."""

from collections.abc import Sequence

from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.orm import Session

from zslserver.store.samples.snapshots import SampleRow
from zslserver.store.tables import ConfirmedLabel, SampleBatch


def add(session: Session, samples: Sequence[SampleRow]) -> None:
    """The classifier must be locked."""
    rows = [{"batch_id": row.batch_id, "position": row.position, "class_id": row.class_id} for row in samples]
    earlier = delete(ConfirmedLabel).filter_by(batch_id=bindparam("batch_id"), position=bindparam("position"))
    session.connection().execute(earlier, rows)
    session.connection().execute(insert(ConfirmedLabel), rows)


def of_classifier(session: Session, classifier_id: int) -> set[tuple[int, int, int]]:
    """Each is the id of a batch's blob, a position in it, and the class."""
    query = select(SampleBatch.blob_id, ConfirmedLabel.position, ConfirmedLabel.class_id)
    query = query.join_from(SampleBatch, ConfirmedLabel).where(SampleBatch.classifier_id == classifier_id)
    return {(blob_id, position, class_id) for blob_id, position, class_id in session.execute(query)}
