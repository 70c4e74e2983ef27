"""Tells an outage of the database, which may pass, from a fault."""

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

_IDLE_TRANSACTION_ENDED = "25P03"


def is_outage(error: BaseException) -> bool:
    """Whether the database is down, busy or full, so that the same work may succeed later."""
    if isinstance(error, OperationalError | InterfaceError | PoolTimeoutError):
        return True
    return isinstance(error, DBAPIError) and (
        error.connection_invalidated or getattr(error.orig, "sqlstate", "") == _IDLE_TRANSACTION_ENDED
    )


def cause_of(error: BaseException) -> str:
    """The database driver's own words, on one line. SQLAlchemy's message would add the whole statement."""
    return " ".join(str(getattr(error, "orig", error)).split())
