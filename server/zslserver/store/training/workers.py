"""Workers' heartbeats."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Double, and_, cast, delete, func, select
from sqlalchemy.orm import Session

from zslserver.store.database import is_sqlite, upsert
from zslserver.store.tables import Classifier, Job, Worker
from zslserver.values import JobState

SILENT_SECONDS = 6.0
_JULIAN_1970, _SECONDS_A_DAY = 2440587.5, 86400


@dataclass(frozen=True)
class ListedWorker:
    id: str
    host: str
    device: str
    alive: bool
    job_id: int
    classifier: str
    memory: int | None  # the bytes that it can give a job; a worker of an earlier release does not say

    def has_device(self, needs_gpu: bool) -> bool:
        return self.alive and (self.device != "cpu" or not needs_gpu)

    def can_run(self, needs_gpu: bool, memory: int | None) -> bool:
        return self.has_device(needs_gpu) and (self.memory is None or (memory or 0) <= self.memory)


def beat(session: Session, worker_id: str, device: str, stopped: bool = False, memory: int | None = None) -> None:
    clock = _clock(session)
    row = upsert(session, Worker).values(
        id=worker_id,
        device=device,
        memory=memory,
        host=socket.gethostname(),
        beats=0,
        stopped=stopped,
        started_at=clock,
        heard_at=clock,
    )
    later = {"beats": Worker.beats + 1, "stopped": stopped, "heard_at": clock}
    session.execute(row.on_conflict_do_update(index_elements=["id"], set_=later))


def others(session: Session, worker_id: str) -> Sequence[Worker]:
    return session.scalars(select(Worker).where(Worker.id != worker_id)).all()


def forget(session: Session, worker: Worker) -> None:
    session.execute(delete(Worker).filter_by(id=worker.id, beats=worker.beats))


def listed(session: Session) -> list[ListedWorker]:
    """Oldest first."""
    # A worker of release 0.2 does not record when it was last heard.
    alive = func.coalesce(Worker.heard_at > _clock(session) - SILENT_SECONDS, True)
    query = select(Worker.id, Worker.host, Worker.device, alive, Job.id, Classifier.name, Worker.memory)
    query = query.where(~Worker.stopped)
    query = query.outerjoin_from(Worker, Job, and_(Job.worker_id == Worker.id, Job.state == JobState.RUNNING))
    rows = session.execute(query.outerjoin(Classifier).order_by(Worker.started_at, Worker.id))
    return [
        ListedWorker(worker_id, host, device, bool(is_alive), job_id or 0, name or "", memory)
        for worker_id, host, device, is_alive, job_id, name, memory in rows
    ]


def shortfall(workers: Sequence[ListedWorker], needs_gpu: bool, memory: int | None) -> str:
    """If workers with the right device are running, and all are too small for such a job, say so."""
    sizes = [worker.memory or 0 for worker in workers if worker.has_device(needs_gpu)]
    if not sizes or any(worker.can_run(needs_gpu, memory) for worker in workers):
        return ""
    return (
        f"the job would need about {in_gibibytes(memory or 0)} of memory, and the largest "
        f"{'GPU worker' if needs_gpu else 'worker'} has {in_gibibytes(max(sizes))} for a job; "
        "start a worker with more memory or a higher --job-memory"
    )


def in_gibibytes(byte_count: int) -> str:
    return f"{byte_count / (1 << 30):,.2f} GiB"


def _clock(session: Session) -> ColumnElement[float]:
    """The database's clock, in seconds since 1970. The machines' own clocks need not agree."""
    if is_sqlite(session):
        return (func.julianday("now") - _JULIAN_1970) * _SECONDS_A_DAY
    return cast(func.extract("epoch", func.now()), Double)
