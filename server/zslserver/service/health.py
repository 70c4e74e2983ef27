"""Whether this server takes calls, and whether its database answers."""

from time import monotonic

from zslserver.store.database import Database

_SILENT_SECONDS = 3.0


class Health:
    def __init__(self, database: Database) -> None:
        self.ready, self._database, self._answered_at = True, database, monotonic()

    def ping(self) -> None:
        self._database.ping()
        self._answered_at = monotonic()

    @property
    def database_is_up(self) -> bool:
        """This goes by the time of the last answer, since `ping` hangs when the database does."""
        return monotonic() - self._answered_at < _SILENT_SECONDS
