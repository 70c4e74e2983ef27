"""Keeps an upload from filling PostgreSQL's disk, on which it could not vacuum, or would stop for want of a log.

PostgreSQL does not tell how much room it has, so now and then it is made to write a temporary file, which must fit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from zslserver.outages import NoRoomError, Trouble, trouble_of

_MIB = 1 << 20
_MARGIN = 32 * _MIB  # two segments of its log
_SHORTEST_STRETCH, _LONGEST_STRETCH = 4 * _MIB, 64 * _MIB  # of added bytes, from one trial to the next
_RETRY_SECONDS = 10
_ADDED = "added bytes"
_TRIAL = text(
    "WITH filler AS MATERIALIZED (SELECT repeat('x', 1 << 20) FROM generate_series(1, :mebibytes)) "
    "SELECT count(*) FROM filler"
)


def count_added(session: Session, byte_count: int) -> None:
    """Say how much a transaction stores, if it is one of many."""
    session.info[_ADDED] = session.info.get(_ADDED, 0) + byte_count


class PostgresqlRoom:
    def __init__(self) -> None:
        self._stretch = self._left = _SHORTEST_STRETCH
        self._retry_at: float | None = 0  # None while there is room

    @contextmanager
    def guarding(self, session: Session, leaves_margin: bool) -> Iterator[None]:
        yield
        if leaves_margin and (added := session.info.get(_ADDED)):
            self._left -= added
            if self._left < 0:
                stretch = _SHORTEST_STRETCH if self._retry_at else min(2 * self._stretch, _LONGEST_STRETCH)
                if not self._has_room(session.connection(), stretch):
                    raise NoRoomError("PostgreSQL has too little room left for an upload")

    def note_full(self) -> None:
        self._retry_at = self._retry_at or monotonic()

    def tend(self, connection: Connection) -> Trouble | None:
        """Return what would make an upload fail, if anything."""
        if connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on":
            return Trouble.READ_ONLY
        if self._retry_at is not None and self._retry_at <= monotonic():
            self._has_room(connection, _SHORTEST_STRETCH)
        return None if self._retry_at is None else Trouble.FULL

    def _has_room(self, connection: Connection, stretch: int) -> bool:
        try:
            with connection.begin_nested():
                connection.exec_driver_sql("SET LOCAL work_mem = '64kB'")
                connection.execute(_TRIAL, {"mebibytes": (_MARGIN + 2 * stretch) // _MIB})  # the log has a copy
        except DBAPIError as error:  # any other refusal, such as by `temp_file_limit`, says nothing of the disk
            if trouble_of(error) == Trouble.FULL:
                self._left, self._retry_at = 0, monotonic() + _RETRY_SECONDS
                return False
        self._stretch = self._left = stretch
        self._retry_at = None
        return True
