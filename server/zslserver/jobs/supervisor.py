"""Runs one job to its end, with a child process for each attempt."""

import logging
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from zslserver import processes
from zslserver.jobs.device_check import device_problem
from zslserver.outages import cause_of
from zslserver.store.database import Database
from zslserver.store.tables import Job
from zslserver.store.training import jobs

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_RETRY_SECONDS = 2.0

Result = TypeVar("Result")


class WorkerStoppingError(Exception):
    """The worker is shutting down, and leaves its job for another worker."""


class Supervisor:
    def __init__(self, database: Database, worker_id: str, device: str, stopping: threading.Event) -> None:
        self._database, self._worker_id, self._device, self._stopping = database, worker_id, device, stopping
        self.job_lock = threading.Lock()  # held while a job runs
        self.device_is_broken = False

    def run(self, job_id: int) -> None:
        """Return when the job has ended, or another worker has taken it over."""
        with self.job_lock:
            cause = "its worker died; look at the worker's log"
            begin = partial(jobs.begin_attempt, job_id=job_id, worker_id=self._worker_id)
            while attempt := self._write_with_retries(partial(begin, cause=cause)):
                log_fields = {"job": job_id, "attempt": attempt.number, "worker": self._worker_id}
                log.info("job %d: attempt %d starts on %s", job_id, attempt.number, self._device, extra=log_fields)
                try:
                    status, failure = self._run_child(attempt)
                    cause = _cause_of_death(status)
                    self._stop_if_the_device_is_broken(attempt)
                except OSError as error:
                    failure, cause = "", f"its process could not start ({error.strerror}); look at the worker's machine"
                if self._stopping.is_set():
                    with suppress(SQLAlchemyError), self._database.write() as session:
                        jobs.hand_back(session, attempt)
                    raise WorkerStoppingError
                if failure:
                    self._write_with_retries(partial(jobs.fail, attempt=attempt, error=failure))
                if not self._write_with_retries(partial(_is_current, attempt=attempt)):
                    return
                log.warning("job %d: %s", job_id, cause, extra=log_fields)

    def _run_child(self, attempt: jobs.Attempt) -> tuple[int, str]:
        """Return its exit status, and the error that is to fail the job if the child left that to the worker."""
        inputs = {"url": self._database.url, "device": self._device, "job": attempt.job_id, "attempt": attempt.number}
        # A child that is killed cannot remove its temporary files, and those of tuning are large.
        with TemporaryDirectory(prefix="zsl-attempt-", ignore_cleanup_errors=True) as folder:
            failure = Path(folder, "failure")
            child = processes.spawn("zslserver.jobs.attempt", folder=folder, failure_file=str(failure), **inputs)
            try:
                while child.poll() is None and not self._stopping.is_set() and not self._should_abandon(attempt):
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL_SECONDS)
            finally:
                processes.end(child)
            return child.returncode, failure.read_text("utf-8") if failure.exists() else ""

    def _stop_if_the_device_is_broken(self, attempt: jobs.Attempt) -> None:
        """Or the worker would fail every job in the queue. It runs once the child has let go of the GPU's memory."""
        if not (self._stopping.is_set() or self._should_abandon(attempt)) and (problem := device_problem(self._device)):
            log.error("the worker stops, and leaves job %d for another: %s", attempt.job_id, problem)
            self.device_is_broken = True
            self._stopping.set()

    def _should_abandon(self, attempt: jobs.Attempt) -> bool:
        with suppress(SQLAlchemyError), self._database.read() as session:
            return not _is_current(session, attempt)
        return False  # while the database is down, the attempt goes on

    def _write_with_retries(self, change: Callable[[Session], Result]) -> Result:
        """Retry while the database is down, since an error would end the workflow and cost the job an attempt."""
        while not self._stopping.is_set():
            try:
                with self._database.write() as session:
                    return change(session)
            except SQLAlchemyError as error:
                log.warning("waiting for the database: %s", cause_of(error))
                self._stopping.wait(_RETRY_SECONDS)
        raise WorkerStoppingError


def _is_current(session: Session, attempt: jobs.Attempt) -> bool:
    return attempt.holds(session.get(Job, attempt.job_id))


def _cause_of_death(status: int) -> str:
    if status == -9:
        return "its process was killed, most likely for memory; give the worker more, or use smaller settings"
    return f"its process ended with status {status}; look at the worker's log"
