"""Large values, as checksummed chunks that are stored once however many blobs hold them.

A blob expires unless its owner `keep`s it, so whatever a crash leaves half written is swept.
"""

import hashlib
import io
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import IO

from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from zslserver.errors import AbortedError, CorruptDataError
from zslserver.outages import Trouble
from zslserver.store.database import Database, in_pieces, upsert
from zslserver.store.room.postgresql import count_added
from zslserver.store.tables import Blob, BlobChunk, Chunk, now

CHUNK_BYTES = 1 << 20
DISCARDED = datetime(1970, 1, 1)
_ABANDONED_AFTER = timedelta(hours=1)


class MissingChunkError(CorruptDataError):
    """It is no damage if the blob's owner has dropped that chunk."""


def create(session: Session) -> int:
    return session.scalars(insert(Blob).values(expires_at=now() + _ABANDONED_AFTER).returning(Blob.id)).one()


def append(session: Session, blob_id: int, data: bytes) -> None:
    count = _update_unfinished(session, blob_id, expires_at=now() + _ABANDONED_AFTER, chunk_count=Blob.chunk_count + 1)
    put_chunk(session, blob_id, count - 1, data)
    count_added(session, len(data))


def put_chunk(session: Session, blob_id: int, position: int, data: bytes) -> None:
    digest = hashlib.sha256(data).digest()
    # Rewriting a chunk that exists mends it if it was damaged, and locks it against the sweeper.
    chunk = upsert(session, Chunk).values(digest=digest, data=data)
    session.execute(chunk.on_conflict_do_update(index_elements=["digest"], set_={"data": chunk.excluded.data}))
    session.execute(insert(BlobChunk).values(blob_id=blob_id, position=position, digest=digest))


def drop_chunk(session: Session, blob_id: int, position: int) -> None:
    """Take a chunk out of a blob, if it is there, and delete it unless another blob holds it."""
    place, connection = (BlobChunk.blob_id == blob_id, BlobChunk.position == position), session.connection()
    # Without the lock, two that let go of one chunk at once would each leave it for the other.
    digest = connection.scalar(select(Chunk.digest).join(BlobChunk).where(*place).with_for_update(of=Chunk))
    connection.execute(delete(BlobChunk).where(*place))
    shared = select(BlobChunk.position).where(BlobChunk.digest == digest).exists()
    connection.execute(delete(Chunk).where(Chunk.digest == digest, ~shared))


def renew(session: Session, blob_id: int) -> None:
    """Say that its writer is still at work."""
    _update_unfinished(session, blob_id, expires_at=now() + _ABANDONED_AFTER)


def keep(session: Session, blob_id: int) -> None:
    _update_unfinished(session, blob_id, expires_at=None)


def discard(session: Session, blob_id: int) -> None:
    session.execute(update(Blob).where(Blob.id == blob_id).values(expires_at=DISCARDED))


def discard_unless_kept(database: Database, blob_id: int) -> None:
    # If this fails too, the blob expires by itself.
    with suppress(SQLAlchemyError, CorruptDataError), database.write() as session:
        session.execute(
            update(Blob).where(Blob.id == blob_id, Blob.expires_at > DISCARDED).values(expires_at=DISCARDED)
        )


def write(database: Database, content: IO[bytes], chunk_bytes: int = CHUNK_BYTES) -> int:
    """Store a whole blob, one transaction a chunk. The caller must still `keep` it."""
    with database.write() as session:
        blob_id = create(session)
    content.seek(0)
    try:
        while data := content.read(chunk_bytes):
            with database.write_piece() as session:
                append(session, blob_id, data)
    except SQLAlchemyError:
        discard_unless_kept(database, blob_id)  # a full disk needs its room back sooner than in an hour
        raise
    return blob_id


def read(session: Session, blob_id: int) -> io.BytesIO:
    content = io.BytesIO()
    for position in range(session.get_one(Blob, blob_id).chunk_count):
        content.write(read_chunk(session, blob_id, position))
    content.seek(0)
    return content


def copy(database: Database, blob_id: int, file: IO[bytes]) -> None:
    """Read a blob that may be very large, with no transaction held from one chunk to the next."""
    with database.read() as session:
        chunk_count = session.get_one(Blob, blob_id).chunk_count
    for position in range(chunk_count):
        with database.read() as session:
            file.write(read_chunk(session, blob_id, position))


def read_chunk(session: Session, blob_id: int, position: int) -> bytes:
    query = select(Chunk.digest, Chunk.data).join(BlobChunk).filter_by(blob_id=blob_id, position=position)
    chunk = session.execute(query).one_or_none()
    if chunk is None or hashlib.sha256(chunk.data).digest() != chunk.digest:
        kind = CorruptDataError if chunk else MissingChunkError
        raise kind(f"{Trouble.DAMAGE.value} (blob {blob_id}, chunk {position})")
    return bytes(chunk.data)


def chunk_sizes(session: Session, blob_ids: Iterable[int]) -> dict[tuple[int, int], int]:
    """By the blob's id and the chunk's position. No chunk is read."""
    query = select(BlobChunk.blob_id, BlobChunk.position, func.length(Chunk.data)).join_from(BlobChunk, Chunk)
    pieces = (session.execute(query.where(BlobChunk.blob_id.in_(piece))) for piece in in_pieces(blob_ids))
    return {(blob_id, position): size for rows in pieces for blob_id, position, size in rows}


def _update_unfinished(session: Session, blob_id: int, **values: object) -> int:
    change = update(Blob).where(Blob.id == blob_id, Blob.expires_at > DISCARDED).values(values)
    chunk_count = session.scalar(change.returning(Blob.chunk_count))
    if chunk_count is None:
        raise AbortedError("the write stood idle for an hour, or its classifier was deleted; start it again")
    return chunk_count
