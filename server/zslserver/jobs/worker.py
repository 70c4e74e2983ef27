"""A worker: it owns one device, takes jobs from the queue, takes over those of dead workers, and prepares encoders."""

import logging
import os
import threading
import time
import uuid
from contextlib import suppress
from typing import NoReturn

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from sqlalchemy.exc import SQLAlchemyError

from zslserver import processes
from zslserver.background import repeat
from zslserver.jobs import STALL_SECONDS
from zslserver.jobs.encoders import EncoderSupervisor
from zslserver.jobs.supervisor import Supervisor, WorkerStoppingError
from zslserver.logs import configure_logging
from zslserver.store.database import Database
from zslserver.store.training import workers
from zslserver.store.training.queue import WORKFLOW, WORKFLOW_VERSION, move_oldest_job, queue_name

log = logging.getLogger("zslserver.worker")

_BEAT_SECONDS = 1.0
_QUEUE_POLL_SECONDS = 0.25
# Crashes are counted on the job's row instead, because DBOS would also count each orderly restart of a worker.
_UNLIMITED_RECOVERIES = 1_000_000


class _Heartbeat:
    def __init__(self, database: Database, device: str) -> None:
        self.worker_id = uuid.uuid4().hex
        self._database, self._device = database, device
        self._first_seen: dict[tuple[str, int], float] = {}  # by a worker's id and its count of beats

    def beat(self, stopped: bool = False) -> None:
        with self._database.write() as session:
            workers.beat(session, self.worker_id, self._device, stopped)

    def beat_and_take_over(self) -> None:
        # If this call fails or stalls, the times stay cleared. Otherwise every worker would look dead after an outage.
        earlier, self._first_seen = self._first_seen, {}
        started = time.monotonic()
        self.beat()
        with self._database.read() as session:
            others = workers.others(session, self.worker_id)
        now = time.monotonic()
        if now - started > workers.SILENT_SECONDS / 2:
            return
        self._first_seen = {(other.id, other.beats): earlier.get((other.id, other.beats), now) for other in others}
        for other in others:
            if other.stopped or now - self._first_seen[other.id, other.beats] > workers.SILENT_SECONDS:
                if DBOS.recover_workflows([other.id]):
                    log.info("took over the job of worker %s", other.id, extra={"worker": self.worker_id})
                with self._database.write() as session:
                    workers.forget(session, other)


def run_worker(database: Database, device: str, stopping: threading.Event) -> NoReturn:
    processes.stop_signal(stopping)
    heartbeat, has_gpu = _Heartbeat(database, device), device != "cpu"
    supervisor = Supervisor(database, heartbeat.worker_id, device, stopping)

    def look_for_work() -> None:
        if not supervisor.job_lock.locked():
            move_oldest_job(database, has_gpu)

    heartbeat.beat()  # a worker must be on record before it takes a job, or its death could go unnoticed
    _launch_dbos(database, heartbeat.worker_id, supervisor, queue_name(has_gpu))
    heartbeat_thread = repeat(heartbeat.beat_and_take_over, _BEAT_SECONDS, stopping, "the heartbeat")
    repeat(look_for_work, _BEAT_SECONDS, stopping, "looking for work")
    encoders = EncoderSupervisor(database, heartbeat.worker_id, stopping)
    repeat(encoders.prepare_next, _BEAT_SECONDS, stopping, "preparing encoders")
    log.info("worker %s is ready on %s", heartbeat.worker_id, device, extra={"worker": heartbeat.worker_id})

    def record_stop() -> None:
        heartbeat_thread.join()
        with suppress(SQLAlchemyError):
            DBOS.destroy()
            heartbeat.beat(stopped=True)

    stopping.wait()
    with supervisor.job_lock:
        recording = threading.Thread(target=record_stop)
        recording.start()
        recording.join(workers.SILENT_SECONDS)  # after this long, the others take it for dead anyway
    os._exit(0)  # an orderly exit would wait for ever on the thread of an interrupted step


def _launch_dbos(database: Database, worker_id: str, supervisor: Supervisor, queue: str) -> None:
    @DBOS.step(name="supervise")
    def supervise(job_id: int) -> None:
        try:
            supervisor.run(job_id)
        except WorkerStoppingError:
            threading.Event().wait()  # returning or raising would end the workflow, which must stay pending

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=_UNLIMITED_RECOVERIES)
    def run_job(job_id: int) -> None:
        supervise(job_id)

    config = DBOSConfig(
        name="zslengine",
        system_database_url=database.url,
        executor_id=worker_id,
        application_version=WORKFLOW_VERSION,
        serializer=DBOSPortableJSONSerializer(),
        run_migrations=False,
        sys_db_idle_transaction_timeout_sec=STALL_SECONDS,
        log_level="WARNING",
    )
    DBOS(config=config)
    DBOS.listen_queues([queue])
    DBOS.launch()
    DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=_QUEUE_POLL_SECONDS)


if __name__ == "__main__":
    configure_logging()
    orphaned = threading.Event()
    arguments = processes.receive_arguments(on_orphaned=orphaned.set)
    run_worker(Database(arguments["url"], STALL_SECONDS), arguments["device"], orphaned)
