"""What a server does once, however many processes serve: it runs its workers, and sweeps the database."""

import threading
from functools import partial

from zslserver.background import repeat
from zslserver.jobs.embedded import EmbeddedWorkers
from zslserver.options import ServerOptions
from zslserver.store.database import Database
from zslserver.store.sweeping.sweeper import sweep
from zslserver.store.training.queue import JobQueue

_SWEEP_SECONDS = 5.0
_RESTART_SECONDS = 2.0


class Housekeeping:
    def __init__(self, database: Database, options: ServerOptions, signalled: threading.Event) -> None:
        """A signal may reach the workers too, so none is replaced once `signalled` is set."""
        self._workers, self._signalled = EmbeddedWorkers(database.url, options.workers, options.job_memory), signalled
        repeat(partial(sweep, database), _SWEEP_SECONDS, signalled, "sweeping")
        repeat(JobQueue(database).tidy, _SWEEP_SECONDS, signalled, "tidying the queue")
        self._restarting = repeat(self._workers.replace_the_dead, _RESTART_SECONDS, signalled, "restarting workers")

    def stop(self) -> None:
        self._signalled.set()
        self._restarting.join()
        self._workers.stop()
