"""Whether this server takes calls, whether its database answers, and whether that can be written to."""

import logging
from time import monotonic

from zslserver.outages import Trouble
from zslserver.store.database import Database

log = logging.getLogger(__name__)

_SILENT_SECONDS = 3.0


class Health:
    def __init__(self, database: Database, writer: Database | None = None) -> None:
        """`writer` has the connections that make changes, if `database` has not."""
        self.ready, self._answered_at = True, monotonic()
        self._database, self._writer = database, writer or database
        self._trouble: Trouble | None = None

    def ping(self) -> None:
        trouble = self._database.ping(self._writer)
        if trouble != self._trouble:
            if trouble:
                log.error("the database is %s", "short of room" if trouble == Trouble.FULL else "read-only")
            else:
                log.info("the database takes writes again")
        self._answered_at, self._trouble = monotonic(), trouble

    @property
    def database_is_up(self) -> bool:
        """This goes by the time of the last answer, since `ping` hangs when the database does."""
        return monotonic() - self._answered_at < _SILENT_SECONDS

    @property
    def database_takes_writes(self) -> bool:
        return self.database_is_up and self._trouble is None
