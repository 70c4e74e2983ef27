"""Finds the damaged tables: those with a row that is unreadable or has lost its parent, or with a broken index."""

from collections.abc import Iterator

from sqlalchemy import Table, select, text
from sqlalchemy.orm import Session

from zslserver.errors import CorruptDataError
from zslserver.store import tables
from zslserver.store.damage.rows import SoundRows
from zslserver.store.database import Database, is_sqlite

ALL = tables.Table.metadata.sorted_tables  # parents first
ELSEWHERE = "the queue of jobs, or the database's own bookkeeping"

# For each index, a query that reads all of it.
_INDEX_SCANS = text("""
    SELECT format('SELECT count(*) FROM (SELECT 1 FROM %s WHERE %s ORDER BY %s OFFSET 0) AS rows',
        CAST(indrelid AS regclass), coalesce(pg_get_expr(indpred, indrelid), 'true'),
        (SELECT string_agg(pg_get_indexdef(indexrelid, n, true), ', ') FROM generate_series(1, indnkeyatts) AS n))
    FROM pg_index WHERE indrelid = CAST(:name AS regclass)
""")
_QUEUE_TABLES = text("SELECT format('dbos.%I', tablename) FROM pg_tables WHERE schemaname = 'dbos'")


def damaged_tables(database: Database) -> Iterator[str]:
    is_any = False
    for table in ALL:
        try:
            with database.read() as session:
                is_sound = _has_sound_rows(session, table) and _has_sound_pages(session, table.name)
        except CorruptDataError:
            is_sound = False
        if not is_sound:
            is_any = True
            yield f"the table {table.name}"
    if not (is_any or _is_sound_elsewhere(database)):
        yield ELSEWHERE


def _has_sound_rows(session: Session, table: Table) -> bool:
    rows = SoundRows(session.connection(), table)
    if any(rows.has_lost for _ in rows) or rows.has_lost:
        return False
    # PostgreSQL takes a zeroed page for an empty one, so only the children of its rows show that any are gone.
    children = (key.parent for other in ALL for key in other.foreign_keys if key.column.table is table)
    for child in children:
        (key,) = child.foreign_keys
        orphans = select(child).where(child.is_not(None), ~select(key.column).where(key.column == child).exists())
        if session.execute(orphans.limit(1)).first():
            return False
    return True


def _has_sound_pages(session: Session, name: str) -> bool:
    connection = session.connection()
    if is_sqlite(session):
        return connection.exec_driver_sql(f"PRAGMA integrity_check({name})").scalars().all() == ["ok"]
    connection.exec_driver_sql("SET LOCAL enable_sort = off")
    for scan in session.scalars(_INDEX_SCANS, {"name": name}).all():
        connection.exec_driver_sql(scan)
    return True


def _is_sound_elsewhere(database: Database) -> bool:
    try:
        with database.read() as session:
            if is_sqlite(session):
                return session.scalars(text("PRAGMA integrity_check")).all() == ["ok"]
            return all(_has_sound_pages(session, name) for name in session.scalars(_QUEUE_TABLES).all())
    except CorruptDataError:
        return False
