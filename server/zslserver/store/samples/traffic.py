"""A classifier's sample of live traffic: unlabelled samples in one batch that grows at its end.

An evicted row ends as a deleted sample does, so that jobs and calls that began earlier can still read it. The sweeper
then erases it, its features included. A position is never used again. A row that a caller has edited is never evicted.
"""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, and_, case, delete, func, insert, or_, select, update
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslserver.errors import CorruptDataError
from zslserver.store import blobs
from zslserver.store.database import Database, in_pieces
from zslserver.store.samples import batches, contents, edits, sample_ids
from zslserver.store.samples.contents import Content
from zslserver.store.tables import Classifier, Job, Sample, SampleBatch, TrafficRow, now
from zslserver.values import OPEN_STATES, Split

ERASED_AFTER = timedelta(minutes=1)
_CHUNK_ROWS = 32  # a chunk is written again whenever one of its rows comes or goes
_ROWS_A_PIECE = 256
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
        _write_features(session, classifier, batch, {position: row.features for position, row in added.items()})


def erase_evicted(database: Database, after: timedelta = ERASED_AFTER) -> None:
    """Erase the evicted rows that no open job may train on."""
    awaited = select(Job.id).where(Job.classifier_id == SampleBatch.classifier_id, Job.state.in_(OPEN_STATES))
    awaited = awaited.where(Job.sample_revision < TrafficRow.evicted_revision)
    query = select(SampleBatch.classifier_id, TrafficRow.batch_id, TrafficRow.position)
    query = query.join_from(TrafficRow, SampleBatch).where(TrafficRow.evicted_at <= now() - after, ~awaited.exists())
    while True:
        with database.read() as session:
            rows = sorted(map(tuple, session.execute(query.limit(_ROWS_A_PIECE))))
        if not rows:
            return
        for (classifier_id, batch_id), group in groupby(rows, lambda row: row[:2]):
            with database.write_piece() as session:
                classifier = session.get(Classifier, classifier_id, with_for_update={"key_share": True})
                if classifier and (batch := session.get(SampleBatch, batch_id)):  # or another server has swept them
                    _erase(session, classifier, batch, [row[2] for row in group])


def _erase(session: Session, classifier: Classifier, batch: SampleBatch, positions: Sequence[int]) -> None:
    contents.erase(session, [(batch.id, position) for position in positions])
    for table in (Sample, TrafficRow):
        session.connection().execute(delete(table).where(table.batch_id == batch.id, table.position.in_(positions)))
    for _, in_chunk in groupby(positions, lambda position: position // batch.chunk_rows):
        with suppress(CorruptDataError):  # its readers report that, and the sweeper must go on
            _write_features(session, classifier, batch, dict.fromkeys(in_chunk, np.zeros(1, np.float32)))


def _write_features(session: Session, classifier: Classifier, batch: SampleBatch, rows: dict[int, Floats]) -> None:
    """A chunk has zeros where it has no row, and goes when it has none."""
    size = batch.chunk_rows
    for chunk, positions in groupby(sorted(rows), lambda position: position // size):
        values = np.zeros((size, classifier.feature_width), "<f4")
        if stored := blobs.take_chunk(session, batch.blob_id, chunk):
            values[:] = np.frombuffer(stored, "<f4").reshape(values.shape)
        for position in positions:
            values[position % size] = rows[position]
        in_chunk = TrafficRow.position.between(chunk * size, (chunk + 1) * size - 1)
        if session.scalar(select(func.count()).where(TrafficRow.batch_id == batch.id, in_chunk)):
            blobs.put_chunk(session, batch.blob_id, chunk, values.tobytes())


def _priority() -> ColumnElement[float]:
    return TrafficRow.priority + case((TrafficRow.held_until > now(), _ABOVE_ANY_NEW_ROW), else_=0)


def _is_untouched(batch: SampleBatch) -> ColumnElement[bool]:
    ended = select(Sample.position).where(Sample.batch_id == batch.id, Sample.position == TrafficRow.position)
    return and_(TrafficRow.batch_id == batch.id, ~ended.where(Sample.end_revision.is_not(None)).offset(0).exists())
