"""Keeps an SQLite database from filling its disk.

A commit goes to the write-ahead log, and the database's file grows later. If it then cannot, the log is stuck. So a
write is refused unless the file has room to follow, and an upload must also leave a margin for cleaning up after it.
In case something else fills the disk, a reserve file holds room that is given up then.
"""

import os
import random
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.orm import Session

from zslserver.outages import NoRoomError, Trouble

_MOST_MARGIN = 16 << 20
_MARGINS_A_DISK = 8
_ROOMY = 1 << 30
_LEAST_RESERVE = 256 << 10  # enough to open the database, which makes two files beside it


class SqliteRoom:
    def __init__(self, file: Path) -> None:
        self._file, self._reserve = file, file.with_name(f"{file.name}-reserve")

    @contextmanager
    def guarding(self, session: Session, leaves_margin: bool) -> Iterator[None]:
        """Refuse the transaction if it grows the database by more than there is room for."""
        connection: Any = session.connection().connection.driver_connection
        size_before = _size_of(connection)
        yield
        if not session.in_transaction():  # the caller has rolled it back
            return
        session.flush()
        if (size := _size_of(connection)) > size_before:
            free, margin = self._free_and_margin()
            left = min(free - max(0, size - self._file.stat().st_size), _longest_file() - size)
            if left < (margin if leaves_margin else 0):
                raise NoRoomError(f"the write would leave only {max(0, left) >> 20} MiB for {self._file}")

    def release_if_short(self) -> bool:
        """Return whether room is short."""
        with suppress(OSError):  # if the folder is missing, connecting will say so
            free, margin = self._free_and_margin()
            if free < margin // 2:
                self._reserve.unlink(missing_ok=True)
            return free < margin
        return False

    def keep_room_to_open(self) -> None:
        """Closing the database removes its two other files. On a full disk, hold on to the room that they had."""
        with suppress(OSError):
            free, margin = self._free_and_margin()
            if free < 3 * margin and self._held() < _LEAST_RESERVE:
                self._reserve.write_bytes(random.randbytes(_LEAST_RESERVE))  # as much of it as fits

    def tend(self, _: Connection) -> Trouble | None:
        """Make the reserve once there is room to spare, and return what would make an upload fail, if anything."""
        if not os.access(self._file, os.W_OK):
            return Trouble.READ_ONLY
        free, margin = self._free_and_margin()
        wanted = margin if free < _ROOMY else _LEAST_RESERVE
        if (held := self._held()) < wanted < free - 2 * margin:
            with suppress(OSError):
                held = self._reserve.write_bytes(random.randbytes(wanted))  # a file system may compress zeros away
        # A reserve that has just been given up does not count as room.
        spare = min(free - max(0, wanted - held), _longest_file() - self._file.stat().st_size)
        return Trouble.FULL if spare < margin else None

    def _held(self) -> int:
        try:
            return self._reserve.stat().st_size
        except FileNotFoundError:
            return 0

    def _free_and_margin(self) -> tuple[int, int]:
        disk = shutil.disk_usage(self._file.parent)
        if not disk.total:  # some file systems do not say
            return sys.maxsize, _MOST_MARGIN
        return disk.free, min(_MOST_MARGIN, min(disk.total, _longest_file()) // _MARGINS_A_DISK)


def _size_of(connection: sqlite3.Connection) -> int:
    """The bytes of the database as this transaction sees it."""
    (pages,), (page_bytes,) = (connection.execute(f"PRAGMA {name}").fetchone() for name in ("page_count", "page_size"))
    return int(pages * page_bytes)


def _longest_file() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit
