"""Connections and transactions, alike on SQLite and PostgreSQL."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, ScalarSelect, create_engine, event, func, literal, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session, sessionmaker

from zslengine.errors import InvalidInputError
from zslserver import OLDEST_SQLITE
from zslserver.errors import CorruptDataError
from zslserver.outages import Trouble, cause_of, trouble_of
from zslserver.store.room.postgresql import PostgresqlRoom
from zslserver.store.room.sqlite import SqliteRoom
from zslserver.store.tables import Table

BUSY_SECONDS = 30
_LOG_WAIT_SECONDS = 0.02  # writers are held up while it waits for readers
_KEPT_CONNECTIONS = 5
_MIGRATION_LOCK = 0x7A736C
_MOST_PARAMETERS = 5000
# Left alone, a connection to a machine that has vanished hangs for a quarter of an hour. The URL can change each.
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}

Item = TypeVar("Item")


def sqlite_url(data_dir: Path) -> str:
    data_dir.mkdir(parents=True, exist_ok=True)
    return URL.create("sqlite", database=str(data_dir.resolve() / "zsl.sqlite3")).render_as_string()


def existing_sqlite_file(url: str) -> Path | None:
    """Return None for PostgreSQL. A missing file is refused: SQLite would make it, and so hide a mistyped path."""
    parsed = _checked_url(url)
    if parsed.drivername != "sqlite":
        return None
    if not (file := Path(parsed.database or "")).is_file():
        raise InvalidInputError(f"there is no database at {file}; give the server's --data-dir or URL")
    return file


class Database:
    def __init__(self, url: str, stall_seconds: int = 60, most_connections: int = 20) -> None:
        """PostgreSQL ends a transaction that stalls for `stall_seconds`, so that a frozen process loses its locks."""
        parsed = _checked_url(url)
        self.url = parsed.render_as_string(hide_password=False)
        self._is_sqlite = parsed.drivername == "sqlite"
        self._room = SqliteRoom(Path(parsed.database or "").resolve()) if self._is_sqlite else PostgresqlRoom()
        if isinstance(self._room, SqliteRoom):
            _check_sqlite_version()
            self._room.release_if_short()
        self.engine = create_engine(
            parsed,
            pool_size=_KEPT_CONNECTIONS,
            max_overflow=most_connections - _KEPT_CONNECTIONS,
            pool_pre_ping=not self._is_sqlite,
            hide_parameters=True,
            json_deserializer=_stored_json,
        )
        event.listen(self.engine, "handle_error", self._on_error)
        reader = writer = self.engine
        if self._is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            writer = writer.execution_options(sqlite_begin="BEGIN IMMEDIATE")
        else:
            event.listen(self.engine, "connect", partial(_configure_postgresql, stall_seconds))
            reader = reader.execution_options(isolation_level="REPEATABLE READ")
        self._readers = sessionmaker(reader, expire_on_commit=False)
        self._writers = sessionmaker(writer, expire_on_commit=False)

    def read(self) -> AbstractContextManager[Session]:
        """A transaction that sees one consistent snapshot."""
        # SQLite refuses to commit one that has met damage, even if its reader has coped. So there it is just closed.
        return self._readers() if self._is_sqlite else self._readers.begin()

    def write(self) -> AbstractContextManager[Session]:
        """Keep it short: on SQLite, every other writer waits. On PostgreSQL, lock what you read to decide."""
        return self._write(leaves_margin=False)

    @contextmanager
    def write_piece(self) -> Iterator[Session]:
        """One of a long run of writes. SQLite's lock is not fair, so each leaves a gap for other writers."""
        with self._write(leaves_margin=True) as session:
            session.connection()
            locked_at = time.monotonic()
            yield session
        if self._is_sqlite:
            time.sleep((time.monotonic() - locked_at) / 2)

    def empty_log(self) -> None:
        """SQLite's write-ahead log keeps old copies of deleted data. If the log is in use, this does nothing."""
        if self._is_sqlite:
            with closing(sqlite3.connect(self.engine.url.database or "", timeout=_LOG_WAIT_SECONDS)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def ping(self, writer: "Database") -> Trouble | None:
        """Raise if the database does not answer. Return what would make `writer`'s uploads fail, if anything."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("SELECT 1")
            return writer._room.tend(connection)

    def migrate(self) -> None:
        import zslmigrations  # Alembic is slow to load, and no child process needs it

        try:
            with self.write() as session:
                if not self._is_sqlite:
                    session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                zslmigrations.upgrade(session.connection())
        except CorruptDataError as error:
            with self.read() as session:
                if not zslmigrations.is_behind(session.connection()):
                    raise
            # The usual cure, `verify`, reads only an upgraded database.
            raise CorruptDataError(
                "the database has a damaged page, so it cannot be upgraded, and is left as it was; "
                "restore a backup, or go on with the older release"
            ) from error

    def close(self) -> None:
        self.engine.dispose()
        if isinstance(self._room, SqliteRoom):
            self._room.keep_room_to_open()

    @contextmanager
    def _write(self, leaves_margin: bool) -> Iterator[Session]:
        if isinstance(self._room, SqliteRoom) and self._room.release_if_short():
            with suppress(sqlite3.Error):
                self.empty_log()
        with self._writers.begin() as session, self._room.guarding(session, leaves_margin):
            yield session

    def _on_error(self, context: ExceptionContext) -> None:
        """A damaged page becomes the error that a wrong checksum is, so that one set of handlers serves for both."""
        trouble = trouble_of(context.original_exception)
        if trouble == Trouble.FULL and isinstance(self._room, PostgresqlRoom):
            self._room.note_full()
        if trouble == Trouble.DAMAGE:
            raise CorruptDataError(f"{trouble.value} ({cause_of(context.original_exception)})")


def is_sqlite(session: Session) -> bool:
    return session.get_bind().dialect.name == "sqlite"


def upsert(session: Session, table: type[Table]) -> sqlite.Insert | postgresql.Insert:
    """An insert that can take an ON CONFLICT clause."""
    return sqlite.insert(table) if is_sqlite(session) else postgresql.insert(table)


def in_pieces(values: Iterable[Item]) -> list[list[Item]]:
    """Split the values of an IN clause, since a statement takes only so many parameters."""
    items = list(values)
    return [items[start : start + _MOST_PARAMETERS] for start in range(0, len(items), _MOST_PARAMETERS)]


def unplanned(value: int) -> ScalarSelect[int]:
    """An id that PostgreSQL plans for as for any other. Shown one newer than its statistics, it expects no rows."""
    return select(literal(value)).scalar_subquery()


def _checked_url(url: str) -> URL:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = URL.create("unknown")
    if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return parsed.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **parsed.query})
    if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed
    raise InvalidInputError("the database URL is not usable; give postgresql://USER@HOST/NAME or sqlite:///FILE")


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise InvalidInputError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and the server needs 3.35 or later; "
            "run `pip install pysqlite3` beside it, which brings a newer one, or use PostgreSQL"
        )


def _stored_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise CorruptDataError(Trouble.DAMAGE.value) from None


def _configure_postgresql(stall_seconds: int, connection: Any, _: object) -> None:
    connection.execute(f"SET idle_in_transaction_session_timeout = {1000 * stall_seconds}")
    # A plan that scans a small table stays in use after an upload has made that table large. Where a scan is the only
    # way, its cost then looks so high that the query would be compiled.
    connection.execute("SET enable_seqscan = off; SET jit = off")
    connection.commit()


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # the driver would otherwise begin transactions late, or not at all
    for pragma in (f"busy_timeout={BUSY_SECONDS * 1000}", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    deadline = time.monotonic() + BUSY_SECONDS
    while True:  # the first switch to WAL ignores the busy timeout, and another process may be making it too
        try:
            if not connection.execute("PRAGMA page_count").fetchone()[0]:  # only a new file can be given this
                connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _begin_sqlite(connection: Connection) -> None:
    connection.exec_driver_sql(connection.get_execution_options().get("sqlite_begin", "BEGIN"))
