"""A worker: it owns one device, takes jobs from the queue, takes over those of dead workers, and prepares encoders."""

import logging
import os
import sys
import threading
import uuid
from contextlib import suppress
from typing import NoReturn

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from sqlalchemy.exc import SQLAlchemyError

from zslserver import processes
from zslserver.background import repeat
from zslserver.jobs import STALL_SECONDS
from zslserver.jobs.capacity import job_mebibytes
from zslserver.jobs.encoders import EncoderSupervisor
from zslserver.jobs.heartbeat import Heartbeat
from zslserver.jobs.oversized import OversizedJobs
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


def run_worker(database: Database, device: str, stopping: threading.Event, job_memory: int | None) -> NoReturn:
    """`job_memory` is the MiB that it can give a job, or None to go by what the machine has."""
    processes.stop_signal(stopping)
    worker_id, has_gpu = uuid.uuid4().hex, device != "cpu"
    memory, oversized = (job_memory or job_mebibytes()) << 20, OversizedJobs(database)
    supervisor = Supervisor(database, worker_id, device, stopping)
    heartbeat = Heartbeat(database, worker_id, device, supervisor.job_lock, memory)

    def look_for_work() -> None:
        if not supervisor.job_lock.locked():
            move_oldest_job(database, has_gpu, memory)
            oversized.fail_overdue()

    if not heartbeat.begin(stopping):  # it must be on record before it takes a job, or the others would take that over
        sys.exit()
    _launch_dbos(database, worker_id, supervisor, queue_name(has_gpu, memory))
    heartbeat_thread = repeat(heartbeat.beat_and_take_over, _BEAT_SECONDS, stopping, "the heartbeat")
    repeat(look_for_work, _BEAT_SECONDS, stopping, "looking for work")
    encoders = EncoderSupervisor(database, worker_id, stopping)
    repeat(encoders.prepare_next, _BEAT_SECONDS, stopping, "preparing encoders")
    log.info(
        "worker %s is ready on %s, with %d MiB for a job", worker_id, device, memory >> 20, extra={"worker": worker_id}
    )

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
    # An orderly exit would wait for ever on the thread of an interrupted step.
    os._exit(1 if supervisor.device_is_broken else 0)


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
    run_worker(Database(arguments["url"], STALL_SECONDS), arguments["device"], orphaned, arguments["job_memory"])
