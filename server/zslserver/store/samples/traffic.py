"""A classifier's sample of live traffic: unlabelled samples in one batch that grows at its end.

An evicted row ends, and is erased, as a deleted sample is. A position is never used again. A row that a caller has
edited is never evicted.
"""

import hashlib
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, and_, case, func, insert, or_, select, update
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslserver.store import blobs
from zslserver.store.database import in_pieces
from zslserver.store.samples import batches, chunks, contents, edits, sample_ids
from zslserver.store.samples.contents import Content
from zslserver.store.tables import Classifier, Sample, SampleBatch, TrafficRow, now
from zslserver.values import Split

_CHUNK_ROWS = 32  # a chunk is written again whenever one of its rows comes or goes
_ABOVE_ANY_NEW_ROW = 1000


class NewRow(NamedTuple):
    priority: float
    digest: bytes
    features: Floats
    content: Content | None


def digest_of(row: str | bytes | Floats) -> bytes:
    """Of a text, an image file or a vector, as the caller sent it."""
    if isinstance(row, np.ndarray):
        row = row.astype("<f4").tobytes()
    return hashlib.sha256(row.encode() if isinstance(row, str) else row).digest()


def batch_of(session: Session, classifier_id: int) -> SampleBatch | None:
    query = select(SampleBatch).filter_by(classifier_id=classifier_id).where(SampleBatch.next_position.is_not(None))
    return session.scalar(query)


def ids_of(session: Session, classifier_id: int, digests: Collection[bytes]) -> dict[bytes, str]:
    """Of the rows that are not evicted. One that a caller has deleted is among them, so that it does not come back."""
    if (batch := batch_of(session, classifier_id)) is None:
        return {}
    query = select(TrafficRow.digest, TrafficRow.position).filter_by(batch_id=batch.id, evicted_at=None)
    rows = (row for piece in in_pieces(digests) for row in session.execute(query.where(TrafficRow.digest.in_(piece))))
    return {digest: sample_ids.of_place(batch.revision or 0, position) for digest, position in rows}


def standing(session: Session, batch: SampleBatch) -> tuple[int, float]:
    """How many rows count towards the sample's size, and the lowest priority among them."""
    query = select(func.count(), func.coalesce(func.min(_priority()), 0.0)).where(_is_untouched(batch))
    count, lowest = session.execute(query).one()
    return count, lowest


def lowest(session: Session, batch: SampleBatch, count: int) -> list[tuple[float, int]]:
    """The priorities and positions of the rows that are next to be evicted."""
    query = select(_priority().label("rank"), TrafficRow.position).where(_is_untouched(batch))
    return [(rank, position) for rank, position in session.execute(query.order_by("rank").limit(count))]


def begin(session: Session, classifier: Classifier) -> SampleBatch:
    """The classifier must be locked, here and below."""
    batch = batches.begin(session, classifier, blobs.create(session))
    blobs.keep(session, batch.blob_id)
    classifier.sample_revision += 1
    batch.revision, batch.next_position = classifier.sample_revision, 0
    batch.chunk_rows = min(batch.chunk_rows, _CHUNK_ROWS)
    return batch


def hold(session: Session, batch: SampleBatch, positions: Sequence[int], until: datetime) -> None:
    is_sooner = or_(TrafficRow.held_until.is_(None), TrafficRow.held_until < until)
    holding = update(TrafficRow).where(TrafficRow.batch_id == batch.id, is_sooner).values(held_until=until)
    for piece in in_pieces(positions):
        session.connection().execute(holding.where(TrafficRow.position.in_(piece)))


def exchange(
    session: Session, classifier: Classifier, batch: SampleBatch, evicted: Sequence[int], new: Sequence[NewRow]
) -> None:
    """Make the next revision of the samples, without the rows at some positions, and with new ones."""
    assert batch.next_position is not None
    added, connection = dict(enumerate(new, batch.next_position)), session.connection()
    batch.next_position += len(new)
    of_evicted = select(*Sample.__table__.columns).where(Sample.batch_id == batch.id, Sample.position.in_(evicted))
    ended = [dict(row) for row in connection.execute(of_evicted).mappings()]
    begun = [batches.sample_row(batch, position, "", Split.UNLABELED, None, False) for position in added]
    edits.revise(session, classifier, ended, begun)
    marking = update(TrafficRow).where(TrafficRow.batch_id == batch.id, TrafficRow.position.in_(evicted))
    connection.execute(marking.values(evicted_at=now(), evicted_revision=classifier.sample_revision))
    if added:
        entries = [{"position": at, "digest": row.digest, "priority": row.priority} for at, row in added.items()]
        connection.execute(insert(TrafficRow).values(batch_id=batch.id), entries)
        contents.add(session, batch.id, [(position, row.content) for position, row in added.items() if row.content])
        for chunk, positions in groupby(added, lambda position: position // batch.chunk_rows):
            rows = {position: added[position].features for position in positions}
            chunks.rewrite(session, classifier.feature_width, batch, chunk, rows)


def _priority() -> ColumnElement[float]:
    return TrafficRow.priority + case((TrafficRow.held_until > now(), _ABOVE_ANY_NEW_ROW), else_=0)


def _is_untouched(batch: SampleBatch) -> ColumnElement[bool]:
    """An edited or deleted sample has a row that has ended, and an erased one has no row."""
    last_end = select(func.max(func.coalesce(Sample.end_revision, 0)))
    last_end = last_end.where(Sample.batch_id == batch.id, Sample.position == TrafficRow.position)
    return and_(TrafficRow.batch_id == batch.id, last_end.scalar_subquery() == 0)
