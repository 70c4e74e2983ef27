"""Sorts the database's errors by their drivers' codes, since one class of exception covers very different things."""

import errno
import sqlite3
from enum import Enum

import psycopg
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError


class Trouble(Enum):
    """Each value names the cause and the cure. Any other error is a fault of ours."""

    OUTAGE = "the database is down or busy; try again, with the same request_id"
    FULL = "the server's disk is full, so nothing was stored; delete what is not needed, or give it more room"
    READ_ONLY = "the database is read-only; let the server write to its files and folder, or give it the primary's URL"
    LOGIN = "the database refuses the server's login; check the URL's user, password and name, and that user's rights"
    DAMAGE = "the database is damaged; run `zsl-server verify`, which says what is lost and how to save the rest"


class NoRoomError(SQLAlchemyError):
    """A write was refused before it could fill the disk."""


# An extended code comes before its primary one. pysqlite3 has no names for them.
_SQLITE = {
    778: Trouble.FULL,  # SQLITE_IOERR_WRITE, which is how a quota shows itself
    4874: Trouble.FULL,  # SQLITE_IOERR_SHMSIZE
    sqlite3.SQLITE_FULL: Trouble.FULL,
    sqlite3.SQLITE_BUSY: Trouble.OUTAGE,
    sqlite3.SQLITE_LOCKED: Trouble.OUTAGE,
    sqlite3.SQLITE_PROTOCOL: Trouble.OUTAGE,
    sqlite3.SQLITE_IOERR: Trouble.OUTAGE,
    sqlite3.SQLITE_CANTOPEN: Trouble.OUTAGE,
    sqlite3.SQLITE_READONLY: Trouble.READ_ONLY,
    sqlite3.SQLITE_PERM: Trouble.READ_ONLY,
    sqlite3.SQLITE_CORRUPT: Trouble.DAMAGE,
    sqlite3.SQLITE_NOTADB: Trouble.DAMAGE,
}
# An SQLSTATE comes before its class: https://www.postgresql.org/docs/current/errcodes-appendix.html
_POSTGRESQL = {
    "53100": Trouble.FULL,
    "25006": Trouble.READ_ONLY,
    **dict.fromkeys(("28", "3D000", "42501"), Trouble.LOGIN),
    **dict.fromkeys(("XX001", "XX002", "58P01"), Trouble.DAMAGE),
    **dict.fromkeys(("08", "40", "53", "57", "58", "25P03", "55P03"), Trouble.OUTAGE),
}
# libpq gives no code for a connection that it could not make.
_REFUSED_LOGINS = ("authentication failed", "no password supplied", "pg_hba.conf", '" does not exist')


def trouble_of(error: BaseException) -> Trouble | None:
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.Error):
        if code := getattr(cause, "sqlite_errorcode", 0):
            return _SQLITE.get(code, _SQLITE.get(code & 0xFF))
        return Trouble.DAMAGE if str(cause).startswith("Could not decode to UTF-8") else None
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        return _POSTGRESQL.get(cause.sqlstate, _POSTGRESQL.get(cause.sqlstate[:2]))
    if isinstance(cause, psycopg.OperationalError | psycopg.InterfaceError | PoolTimeoutError):
        return Trouble.LOGIN if any(words in str(cause) for words in _REFUSED_LOGINS) else Trouble.OUTAGE
    if isinstance(cause, NoRoomError) or (isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT)):
        return Trouble.FULL
    return None


def is_outage(error: BaseException) -> bool:
    """Whether the same work may succeed later, once the database is back or its owner has seen to it."""
    return trouble_of(error) not in (None, Trouble.DAMAGE)


def cause_of(error: BaseException) -> str:
    """The database driver's own words, on one line. SQLAlchemy's message would add the whole statement."""
    return " ".join(str(getattr(error, "orig", error)).split())
