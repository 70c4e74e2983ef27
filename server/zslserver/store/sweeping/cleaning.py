"""One round of the sweeper's work, in which a part that fails holds up no other part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, RowMapping, bindparam, delete, select
from sqlalchemy.exc import IntegrityError

from zslserver.errors import CorruptDataError
from zslserver.outages import Trouble, trouble_of
from zslserver.store.database import Database
from zslserver.store.tables import SampleContent, Table

_ROWS_A_PIECE = 500
_CONTENTS_A_PIECE = 64  # SQLite writes through its log all that it overwrites, which a full disk has little room for


class Cleaning:
    def __init__(self, database: Database) -> None:
        self.database, self.failures = database, list[Exception]()

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Note a failure, and go on. Only what would stop every other part too ends the round."""
        try:
            yield
        except Exception as error:
            if trouble_of(error) in (Trouble.OUTAGE, Trouble.LOGIN, Trouble.READ_ONLY):
                raise
            self.failures.append(error)

    def raise_failure(self) -> None:
        # A foreign key holds a row whose children came in mid-sweep, and it goes next time.
        for error in self.failures:
            if not isinstance(error, IntegrityError):
                raise error

    def delete(self, table: type[Table], condition: ColumnElement[bool]) -> None:
        """Delete rows in small transactions. Nothing is written if there are none."""
        key, stuck_count = list(table.__table__.primary_key), 0
        query = select(*key).where(condition).limit(_CONTENTS_A_PIECE if table is SampleContent else _ROWS_A_PIECE)
        with self.apart():
            while True:
                with self.database.read() as session:
                    rows = session.execute(query.offset(stuck_count)).mappings().all()
                if not rows:
                    return
                stuck_count += self._delete_rows(table, rows)

    def _delete_rows(self, table: type[Table], rows: Sequence[RowMapping]) -> int:
        """Return how many cannot go, being on a damaged page or held by a row that is. Halving finds them."""
        by_key = delete(table).where(*(column == bindparam(column.name) for column in table.__table__.primary_key))
        try:
            with self.database.write_piece() as session:
                session.connection().execute(by_key, [dict(row) for row in rows])
        except (CorruptDataError, IntegrityError) as error:
            if half := len(rows) // 2:
                return self._delete_rows(table, rows[:half]) + self._delete_rows(table, rows[half:])
            self.failures.append(error)
            return 1
        return 0
