"""Every sample has an id. One that came without is named for its upload and its row."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy.orm import InstrumentedAttribute, Session

from zslengine.checks import check_name
from zslengine.errors import InvalidInputError
from zslserver.store.database import in_pieces
from zslserver.store.samples.contents import Place
from zslserver.store.samples.snapshots import SAMPLE_COLUMNS, Locations, SampleRow, Snapshot
from zslserver.store.tables import Sample, SampleBatch

_RESERVED_PREFIX = "zsl:"
_GIVEN_BY_SERVER = re.compile(_RESERVED_PREFIX + "([0-9]{1,18}):([0-9]{1,18})")


def check_new(sample_id: str, field: str) -> None:
    check_name(sample_id, field)
    if sample_id.startswith(_RESERVED_PREFIX):
        raise InvalidInputError(f"{field} is {sample_id!r}, but the prefix {_RESERVED_PREFIX!r} is reserved; change it")


def of(row: SampleRow) -> str:
    return row.sample_id or of_place(row.revision, row.position)


def of_place(revision: int, position: int) -> str:
    """The id of a sample that came without one, in the batch that has this revision."""
    return f"{_RESERVED_PREFIX}{revision}:{position}"


def find(session: Session, snapshot: Snapshot, ids: Collection[str]) -> dict[str, SampleRow]:
    pairs = [(int(match[1]), int(match[2])) for match in map(_GIVEN_BY_SERVER.fullmatch, ids) if match]
    rows = rows_in(session, snapshot, pairs)
    query = snapshot.look_up(*SAMPLE_COLUMNS)
    for piece in in_pieces([given for given in ids if not given.startswith(_RESERVED_PREFIX)]):
        rows += session.execute(query.where(Sample.sample_id.in_(piece)))
    return {of(row): row for row in rows}


def rows_in(session: Session, snapshot: Snapshot, pairs: Iterable[tuple[int, int]]) -> list[SampleRow]:
    """Each pair is a batch's revision, and a position in it."""
    return list(_rows_at(session, snapshot, SampleBatch.revision, pairs))


def rows_at(session: Session, snapshot: Snapshot, locations: Locations) -> list[SampleRow]:
    pairs = locations[["blob_id", "position"]].tolist()
    rows = {(row.blob_id, row.position): row for row in _rows_at(session, snapshot, SampleBatch.blob_id, pairs)}
    return [rows[pair] for pair in pairs]


def rows_in_places(session: Session, snapshot: Snapshot, places: Iterable[Place]) -> list[SampleRow]:
    """Those of the samples that the snapshot has."""
    return list(_rows_at(session, snapshot, SampleBatch.id, places))


def _rows_at(
    session: Session, snapshot: Snapshot, batch_key: InstrumentedAttribute[Any], pairs: Iterable[tuple[int, int]]
) -> Iterator[SampleRow]:
    """Each pair is a batch's value of `batch_key`, and a position in that batch."""
    positions = defaultdict(list)
    for batch, position in pairs:
        positions[batch].append(position)
    query = snapshot.select(*SAMPLE_COLUMNS)
    for batch, in_batch in positions.items():
        for piece in in_pieces(in_batch):
            yield from session.execute(query.where(batch_key == batch, Sample.position.in_(piece)))
