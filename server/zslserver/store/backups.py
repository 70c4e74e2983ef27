"""A consistent copy of a SQLite database. Copying its file while it is in use would miss the write-ahead log."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from zslengine.errors import InvalidInputError
from zslserver.errors import AlreadyExistsError, UnavailableError
from zslserver.outages import Trouble, trouble_of
from zslserver.store.database import BUSY_SECONDS, existing_sqlite_file
from zslserver.store.room.sqlite import SqliteRoom


def back_up(url: str, target: Path) -> bool:
    """Return whether it met a damaged page, in which case the copy has the same damage.

    The schema is left as it is, so that a backup made before an upgrade opens in the older release.
    """
    if (source := existing_sqlite_file(url)) is None:
        raise InvalidInputError("this command copies SQLite; back PostgreSQL up with `pg_dump --format custom`")
    if target.exists():
        raise AlreadyExistsError(f"{target} exists; give another name, or delete it")
    if not target.parent.is_dir():
        raise InvalidInputError(f"there is no folder {target.parent}; make it first")
    SqliteRoom(source).release_if_short()  # even reading needs a little room
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        copy = Path(folder, target.name)
        try:
            with closing(sqlite3.connect(source, timeout=BUSY_SECONDS)) as connection:
                is_damaged = _copy(connection, copy)
        except sqlite3.Error as error:
            raise UnavailableError(f"cannot copy {source} ({error}); check it, and the space beside {target}") from None
        with copy.open("r+b") as file:
            os.fsync(file.fileno())
        copy.replace(target)
    return is_damaged


def _copy(connection: sqlite3.Connection, copy: Path) -> bool:
    try:
        if not connection.execute("PRAGMA auto_vacuum").fetchone()[0]:
            connection.execute("PRAGMA auto_vacuum=INCREMENTAL")  # for the copy, so that it can shrink
        connection.execute("VACUUM INTO ?", [str(copy)])
        return False
    except sqlite3.Error as error:
        if trouble_of(error) != Trouble.DAMAGE:
            raise
    copy.unlink(missing_ok=True)
    with closing(sqlite3.connect(copy)) as target:
        connection.backup(target)  # page by page, without looking inside them
    return True
