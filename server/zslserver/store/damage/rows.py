"""Reads every row of a table that can still be read. It goes by where rows lie, since an index may be damaged too."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Integer, Row, Select, Table, column, select, text

from zslserver.errors import CorruptDataError
from zslserver.store import checksums

AnyRow = Row[*tuple[Any, ...]]

_ROWS_A_PIECE = {"chunks": 8, "sample_contents": 64}
_USUAL_ROWS_A_PIECE = 500
_HIGHEST_ROWID = 1 << 36
_STRIDE_SHARE = 64  # of the rowids that have failed in a row
_LEAST_ROW_BYTES = 28  # on a page of PostgreSQL
_IS_SOUND: dict[str, Callable[[AnyRow], bool]] = {
    "chunks": lambda row: isinstance(row.data, bytes) and hashlib.sha256(row.data).digest() == row.digest,
    "class_records": lambda row: checksums.holds(row.checksum, row.record),
    "sample_contents": lambda row: checksums.holds(row.checksum, row.data),
}


class SoundRows:
    """Iterating gives the rows in pieces, and sets `has_lost` if any were unreadable or failed their checksums."""

    def __init__(self, connection: Connection, table: Table) -> None:
        self._connection, self._table, self.has_lost = connection, table, False

    def __iter__(self) -> Iterator[list[dict[str, Any]]]:
        is_sound, names = _IS_SOUND.get(self._table.name, bool), self._table.columns.keys()
        for rows in self._by_rowid() if self._connection.dialect.name == "sqlite" else self._by_page():
            sound = [dict(zip(names, row, strict=False)) for row in rows if is_sound(row)]
            self.has_lost |= len(sound) < len(rows)
            yield sound

    def _by_rowid(self) -> Iterator[Sequence[AnyRow]]:
        """Nothing says where damage ends, so it is crossed in growing strides, and the last is then retraced."""
        rowid, most = column("rowid", Integer), _ROWS_A_PIECE.get(self._table.name, _USUAL_ROWS_A_PIECE)
        query = select(self._table, rowid).order_by(rowid)
        start, size, failed_count, stride = 0, most, 0, 1
        while start < _HIGHEST_ROWID:
            rows = self._read(query.where(rowid >= start).limit(size))
            if rows is None and size > 1:
                size = 1
            elif rows is None:
                stride = 1 + failed_count // _STRIDE_SHARE
                start, failed_count, self.has_lost = start + stride, failed_count + stride, True
            elif stride > 1:
                start, failed_count, stride = start - stride + 1, 0, 1
            elif rows:
                yield rows
                start, size, failed_count = rows[-1][-1] + 1, min(2 * size, most), 0
            else:
                return

    def _by_page(self) -> Iterator[Sequence[AnyRow]]:
        sizes = text("SELECT pg_relation_size(CAST(:name AS regclass)), CAST(current_setting('block_size') AS int)")
        table_bytes, page_bytes = self._connection.execute(sizes, {"name": self._table.name}).one()
        query, most = (
            select(self._table).where(text("ctid = ANY(CAST(:places AS tid[]))")),
            page_bytes // _LEAST_ROW_BYTES,
        )
        for page in range(table_bytes // page_bytes):
            places = [f"({page},{line})" for line in range(1, most + 1)]
            if (rows := self._read(query.params(places=places))) is None:
                self.has_lost = True
                rows = [row for place in places for row in self._read(query.params(places=[place])) or ()]
            yield rows

    def _read(self, query: Select[*tuple[Any, ...]]) -> Sequence[AnyRow] | None:
        try:
            with self._connection.begin_nested():  # or PostgreSQL would end the whole transaction
                return self._connection.execute(query).all()
        except (CorruptDataError, ValueError, TypeError):  # the last two are from a value that is not of its type
            return None
