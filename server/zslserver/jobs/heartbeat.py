"""A worker's heartbeat, and the takeover of jobs that no worker is running."""

import logging
import threading
import time

from dbos import DBOS
from sqlalchemy.exc import SQLAlchemyError

from zslserver.outages import cause_of, is_outage
from zslserver.store.database import Database
from zslserver.store.training import workers
from zslserver.store.training.queue import JobQueue

log = logging.getLogger("zslserver.worker")

_RETRY_SECONDS = 1.0


class Heartbeat:
    def __init__(
        self, database: Database, worker_id: str, device: str, job_lock: threading.Lock, memory: int | None = None
    ) -> None:
        self._database, self._worker_id, self._device, self._job_lock = database, worker_id, device, job_lock
        self._queue, self._memory = JobQueue(database), memory
        self._first_seen: dict[tuple[str, int], float] = {}  # by a worker's id and its count of beats
        self._claim_idle_since: float | None = None

    def beat(self, stopped: bool = False) -> None:
        with self._database.write() as session:
            workers.beat(session, self._worker_id, self._device, stopped, self._memory)

    def begin(self, stopping: threading.Event) -> bool:
        """Make the first beat, as soon as the database takes it. Return False if the worker was stopped first."""
        has_warned = False
        while not stopping.wait(_RETRY_SECONDS if has_warned else 0):
            try:
                self.beat()
                return True
            except SQLAlchemyError as error:
                if not is_outage(error):
                    raise
                if not has_warned:
                    log.warning("the worker waits for the database: %s", cause_of(error))
                has_warned = True
        return False

    def beat_and_take_over(self) -> None:
        self._beat_and_forget_the_dead()
        self._requeue_abandoned_jobs()

    def _beat_and_forget_the_dead(self) -> None:
        # If this call fails or stalls, the times stay cleared. Otherwise every worker would look dead after an outage.
        earlier, self._first_seen = self._first_seen, {}
        started = time.monotonic()
        self.beat()
        with self._database.read() as session:
            others = workers.others(session, self._worker_id)
        now = time.monotonic()
        if now - started > workers.SILENT_SECONDS / 2:
            return
        self._first_seen = {(other.id, other.beats): earlier.get((other.id, other.beats), now) for other in others}
        for other in others:
            if other.stopped or now - self._first_seen[other.id, other.beats] > workers.SILENT_SECONDS:
                with self._database.write() as session:
                    workers.forget(session, other)

    def _requeue_abandoned_jobs(self) -> None:
        """DBOS only logs a failure to recover or to start a workflow, so each beat looks at the claims afresh."""
        claimants = self._queue.claimants()  # read first, since a worker is on record before it claims anything
        with self._database.read() as session:
            abandoned = claimants - {other.id for other in workers.others(session, self._worker_id)}
        if not self._own_claim_is_stuck(self._worker_id in claimants):
            abandoned.discard(self._worker_id)
        for worker_id in abandoned:
            if DBOS.recover_workflows([worker_id]):
                log.info("took over the job of worker %s", worker_id, extra={"worker": self._worker_id})

    def _own_claim_is_stuck(self, has_claim: bool) -> bool:
        """A claim is idle for a moment before and after every job."""
        if not has_claim or self._job_lock.locked():
            self._claim_idle_since = None
            return False
        self._claim_idle_since = self._claim_idle_since or time.monotonic()
        if is_stuck := time.monotonic() - self._claim_idle_since > workers.SILENT_SECONDS:
            self._claim_idle_since = None
        return is_stuck
