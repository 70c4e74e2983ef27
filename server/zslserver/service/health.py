"""Whether this server takes calls, and whether its database answers."""

from time import monotonic

from zslserver.store.database import Database

_SILENT_SECONDS = 3.0


class Health:
    def __init__(self, database: Database) -> None:
        self.ready = True
        self._database, self._answered_at = database, monotonic()
        self.database_is_up = True

    def ping(self) -> None:
        self._database.ping()
        self._answered_at = monotonic()

    def update(self) -> None:
        """Run it on another thread than `ping`, which hangs when the database does."""
        self.database_is_up = monotonic() - self._answered_at < _SILENT_SECONDS
