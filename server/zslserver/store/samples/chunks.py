"""The features of a batch's samples, in chunks of `chunk_rows` positions.

A chunk holds its rows in order, with no gaps. If they are not those of its first positions, a bit mask follows them and
says whose they are. The mask's odd length marks such a chunk, and makes an older release fail on it, not misread it.
"""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from zslengine.arrays import Floats, Indexes
from zslserver.errors import AbortedError
from zslserver.store import blobs
from zslserver.store.tables import Sample, SampleBatch

MOST_ROWS = 1024
_MASK_BYTES = MOST_ROWS // 8 + 1


class ErasedError(AbortedError):
    """A reader of an earlier revision has been overtaken by the sweeper."""

    def __init__(self) -> None:
        super().__init__("some samples were deleted or replaced while this call read them; call again")


def read(session: Session, width: int, blob_id: int, chunk_rows: int, positions: Indexes) -> Floats:
    """The features at positions that all lie in one chunk."""
    chunk = int(positions[0]) // chunk_rows
    try:
        offsets, rows = _unpacked(blobs.read_chunk(session, blob_id, chunk), width)
    except blobs.MissingChunkError:
        if _positions_in(session, blob_id, chunk_rows, chunk):
            raise
        raise ErasedError from None
    if not np.isin(wanted := positions % chunk_rows, offsets).all():
        raise ErasedError
    return rows[np.searchsorted(offsets, wanted)]


def rewrite(session: Session, width: int, batch: SampleBatch, chunk: int, added: Mapping[int, Floats]) -> None:
    """Make a chunk hold the features of the samples that it has now, and no others. The classifier must be locked.

    `added` has those of new samples, by position.
    """
    positions = _positions_in(session, batch.blob_id, batch.chunk_rows, chunk)
    rows = dict(added)
    if kept := [position for position in positions if position not in added]:
        rows.update(zip(kept, read(session, width, batch.blob_id, batch.chunk_rows, np.array(kept)), strict=True))
    blobs.drop_chunk(session, batch.blob_id, chunk)
    if positions:
        data = _packed(np.array(positions) % batch.chunk_rows, np.array([rows[position] for position in positions]))
        blobs.put_chunk(session, batch.blob_id, chunk, data)


def _positions_in(session: Session, blob_id: int, chunk_rows: int, chunk: int) -> list[int]:
    batch_id = select(SampleBatch.id).filter_by(blob_id=blob_id).scalar_subquery()
    in_chunk = Sample.batch_id == batch_id, Sample.position.between(chunk * chunk_rows, (chunk + 1) * chunk_rows - 1)
    return sorted(set(session.scalars(select(Sample.position).where(*in_chunk))))


def _packed(offsets: Indexes, rows: Floats) -> bytes:
    data = rows.astype("<f4").tobytes()
    if offsets[-1] == len(offsets) - 1:
        return data
    return data + np.packbits(np.isin(np.arange(8 * _MASK_BYTES), offsets)).tobytes()


def _unpacked(data: bytes, width: int) -> tuple[Indexes, Floats]:
    if len(data) % 2 == 0:
        rows = np.frombuffer(data, "<f4").reshape(-1, width)
        return np.arange(len(rows)), rows
    offsets = np.flatnonzero(np.unpackbits(np.frombuffer(data[-_MASK_BYTES:], np.uint8)))
    return offsets, np.frombuffer(data, "<f4", len(offsets) * width).reshape(-1, width)
