"""Gives back the room that deleted rows took."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from weakref import WeakSet

from sqlalchemy import text

from zslserver.store.database import BUSY_SECONDS, Database

_SPARE_BYTES = 1 << 20  # of free pages, which the next writes will soon use
_BYTES_A_PIECE = 1 << 20
_MOST_BYTES_TO_REBUILD = 128 << 20
# Autovacuum waits until a fifth of a table's rows are dead, however large each is.
_TO_VACUUM = text(
    "SELECT relname FROM pg_stat_user_tables WHERE relid IN ('chunks'::regclass, 'sample_contents'::regclass) "
    "AND n_dead_tup > 0 AND coalesce(last_vacuum < now() - interval '1 minute', true)"
)
_tried_rebuilding = WeakSet[Database]()  # a damaged file would fail every time


def shrink(database: Database) -> None:
    if database.engine.dialect.name == "sqlite":
        _shrink_sqlite(database)
    else:
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for table in connection.scalars(_TO_VACUUM).all():
                connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED) {table}")


def _shrink_sqlite(database: Database) -> None:
    with database.read() as session:
        page_bytes, pages, free_pages, can_shrink = (
            session.scalars(text(f"PRAGMA {name}")).one()
            for name in ("page_size", "page_count", "freelist_count", "auto_vacuum")
        )
    if free_pages * page_bytes <= _SPARE_BYTES:
        return
    if can_shrink:
        for start in range(0, free_pages, _BYTES_A_PIECE // page_bytes):
            with database.write_piece() as session:
                # Python's driver takes one step of the statement, which gives back one page.
                for _ in range(min(free_pages - start, _BYTES_A_PIECE // page_bytes)):
                    session.connection().exec_driver_sql("PRAGMA incremental_vacuum(1)")
    elif (pages - free_pages) * page_bytes <= _MOST_BYTES_TO_REBUILD and database not in _tried_rebuilding:
        _rebuild(database, (pages - free_pages) * page_bytes)


def _rebuild(database: Database, byte_count: int) -> None:
    """A file that an older release made can shrink only once it is written anew, which holds up every writer."""
    file = Path(database.engine.url.database or "")
    if shutil.disk_usage(file.parent).free > 2 * byte_count + _MOST_BYTES_TO_REBUILD:  # for a copy, and for the log
        _tried_rebuilding.add(database)
        with closing(sqlite3.connect(file, timeout=BUSY_SECONDS)) as connection:
            connection.executescript("PRAGMA secure_delete=ON; PRAGMA auto_vacuum=INCREMENTAL; VACUUM")
