"""A worker: it owns one device, takes jobs from the queue, and takes over those of workers that have died."""

import logging
import os
import signal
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
from zslserver.jobs.supervisor import Supervisor, WorkerStoppingError
from zslserver.logs import configure_logging
from zslserver.store.database import Database
from zslserver.store.training import workers
from zslserver.store.training.queue import WORKFLOW, WORKFLOW_VERSION, draw_over, queue_name

log = logging.getLogger("zslserver.worker")

_BEAT_SECONDS = 1.0
_QUEUE_POLL_SECONDS = 0.25
# The job's own row counts crashes, and unlike DBOS it does not count restarts for a deploy.
_UNLIMITED_RECOVERIES = 1_000_000


class _Heart:
    def __init__(self, database: Database, device: str) -> None:
        self.worker_id = uuid.uuid4().hex
        self._database, self._device = database, device
        self._first_heard: dict[tuple[str, int], float] = {}

    def beat(self, stopped: bool = False) -> None:
        with self._database.write() as session:
            workers.beat(session, self.worker_id, self._device, stopped)

    def beat_and_take_over(self) -> None:
        # A failure or a stall here forgets what was heard: after an outage, every worker would look dead.
        first_heard, self._first_heard = self._first_heard, {}
        started = time.monotonic()
        self.beat()
        with self._database.read() as session:
            others = workers.others(session, self.worker_id)
        heard_at = time.monotonic()
        if heard_at - started > workers.SILENT_SECONDS / 2:
            return
        self._first_heard = {(one.id, one.beats): first_heard.get((one.id, one.beats), heard_at) for one in others}
        for other in others:
            if other.stopped or heard_at - self._first_heard[other.id, other.beats] > workers.SILENT_SECONDS:
                if DBOS.recover_workflows([other.id]):
                    log.info("took over the job of worker %s", other.id, extra={"worker": self.worker_id})
                with self._database.write() as session:
                    workers.forget(session, other)


def run_worker(database: Database, device: str, stopping: threading.Event) -> NoReturn:
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: stopping.set())
    heart, has_gpu = _Heart(database, device), device != "cpu"
    supervisor = Supervisor(database, heart.worker_id, device, stopping)

    def look_for_work() -> None:
        if not supervisor.busy.locked():
            draw_over(database, has_gpu)

    heart.beat()  # before it can hold a job, so that its death is always noticed
    _launch(database, heart.worker_id, supervisor, queue_name(has_gpu))
    beating = repeat(heart.beat_and_take_over, _BEAT_SECONDS, stopping, "the heartbeat")
    repeat(look_for_work, _BEAT_SECONDS, stopping, "looking for work")
    log.info("worker %s is ready on %s", heart.worker_id, device, extra={"worker": heart.worker_id})

    def sign_off() -> None:
        beating.join()
        with suppress(SQLAlchemyError):
            DBOS.destroy()
            heart.beat(stopped=True)

    stopping.wait()
    with supervisor.busy:
        signing_off = threading.Thread(target=sign_off)
        signing_off.start()
        signing_off.join(workers.SILENT_SECONDS)  # by then, its silence says as much
    os._exit(0)  # the interrupted step's thread never ends


def _launch(database: Database, worker_id: str, supervisor: Supervisor, queue: str) -> None:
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
    orders = processes.receive_orders(on_orphaned=orphaned.set)
    run_worker(Database(orders["url"], STALL_SECONDS), orders["device"], orphaned)
