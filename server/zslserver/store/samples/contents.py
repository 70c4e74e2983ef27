"""The text or image that a sample came as. Deleting the sample erases it at once, ahead of the rest."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select
from sqlalchemy.orm import Session

from zslserver.errors import damaged
from zslserver.store import checksums
from zslserver.store.database import in_pieces
from zslserver.store.room.postgresql import count_added
from zslserver.store.tables import Sample, SampleBatch, SampleContent

Place = tuple[int, int]  # a batch's id, and a position in it
RowKey = tuple[int, int]  # the same, with the id of the batch's blob

_OF_SAMPLE = SampleContent.batch_id == Sample.batch_id, SampleContent.position == Sample.position
IS_MISSING = ~select(SampleContent.position).where(*_OF_SAMPLE).offset(0).exists()


class Content(NamedTuple):
    is_image: bool
    data: bytes  # a JPEG, or UTF-8, since PostgreSQL's text cannot hold every character


def add(session: Session, batch_id: int, contents: Sequence[tuple[int, Content]]) -> None:
    """Each item is a position in the batch, and that sample's content."""
    if rows := [{"batch_id": batch_id, "position": position, **content._asdict()} for position, content in contents]:
        session.connection().execute(insert(SampleContent), rows)
        count_added(session, sum(len(content.data) for _, content in contents))


def sizes(session: Session, places: Sequence[Place]) -> dict[Place, int]:
    query = select(SampleContent.batch_id, SampleContent.position, func.length(SampleContent.data))
    rows = (row for condition in _at(places) for row in session.execute(query.where(condition)))
    return {(batch_id, position): size for batch_id, position, size in rows}


def read(session: Session, places: Sequence[Place]) -> dict[Place, Content]:
    rows = (row for condition in _at(places) for row in session.scalars(select(SampleContent).where(condition)))
    return {(row.batch_id, row.position): Content(row.is_image, checked(row.data, row.checksum)) for row in rows}


def checked(data: bytes, checksum: int | None) -> bytes:
    if not checksums.holds(checksum, data):
        raise damaged("a sample's text or image", "import or delete that sample again")
    return data


def texts(session: Session, keys: Sequence[RowKey]) -> dict[RowKey, str]:
    """The texts of those of the samples that have one, in the order given."""
    batch_ids: dict[int, int] = {}
    for piece in in_pieces({blob_id for blob_id, _ in keys}):
        query = select(SampleBatch.blob_id, SampleBatch.id).where(SampleBatch.blob_id.in_(piece))
        batch_ids.update(session.execute(query).all())
    places = {key: (batch_ids[key[0]], key[1]) for key in keys if key[0] in batch_ids}
    found = read(session, [*places.values()])
    return {key: found[place].data.decode() for key, place in places.items() if place in found}


def starts_of_texts(session: Session, places: Sequence[Place], byte_count: int) -> dict[Place, str]:
    start = func.substr(SampleContent.data, 1, byte_count, type_=SampleContent.data.type)
    query = select(SampleContent.batch_id, SampleContent.position, start).where(~SampleContent.is_image)
    rows = (row for condition in _at(places) for row in session.execute(query.where(condition)))
    return {(batch_id, position): (data or b"").decode(errors="ignore") for batch_id, position, data in rows}


def erase(session: Session, places: Sequence[Place]) -> None:
    if places:
        one = delete(SampleContent).filter_by(batch_id=bindparam("batch"), position=bindparam("at"))
        session.connection().execute(one, [{"batch": batch_id, "at": position} for batch_id, position in places])


def _at(places: Sequence[Place]) -> Iterable[ColumnElement[bool]]:
    by_batch: dict[int, list[int]] = {}
    for batch_id, position in places:
        by_batch.setdefault(batch_id, []).append(position)
    for batch_id, positions in by_batch.items():
        for piece in in_pieces(positions):
            yield (SampleContent.batch_id == batch_id) & SampleContent.position.in_(piece)
