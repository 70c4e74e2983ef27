"""Fails a job that was accepted while no worker ran, if all the workers that have come since are too small for it."""

import time

from zslserver.store.database import Database
from zslserver.store.training import jobs, workers

_PATIENCE_SECONDS = 300.0  # a larger worker may just be restarting


class OversizedJobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._first_seen: dict[int, float] = {}  # by the job's id

    def fail_overdue(self) -> None:
        """A job that has begun keeps waiting, since failing it would lose its checkpoint."""
        with self._database.read() as session:
            unstarted = [job for job in jobs.all_open(session) if not job.attempt]
            listed = workers.listed(session) if unstarted else []
        errors = {job.id: error for job in unstarted if (error := workers.shortfall(listed, job.needs_gpu, job.memory))}
        now = time.monotonic()
        self._first_seen = {job_id: self._first_seen.get(job_id, now) for job_id in errors}
        for job_id, since in self._first_seen.items():
            if now - since >= _PATIENCE_SECONDS:
                with self._database.write() as session:
                    jobs.fail_unstarted(session, job_id, f"{errors[job_id]}, and submit it again")
