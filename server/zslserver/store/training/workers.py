"""Workers' heartbeats, and what they mean for a job that waits."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Double, and_, cast, delete, func, select
from sqlalchemy.orm import Session

from zslserver.store.database import is_sqlite, upsert
from zslserver.store.tables import OPEN_STATES, Classifier, Job, JobState, Worker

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


def beat(session: Session, worker_id: str, device: str, stopped: bool = False) -> None:
    clock = _clock(session)
    row = upsert(session, Worker).values(
        id=worker_id,
        device=device,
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
    # A worker of release 0.2 tells no time.
    alive = func.coalesce(Worker.heard_at > _clock(session) - SILENT_SECONDS, True)
    query = select(Worker.id, Worker.host, Worker.device, alive, Job.id, Classifier.name).where(~Worker.stopped)
    query = query.outerjoin_from(Worker, Job, and_(Job.worker_id == Worker.id, Job.state == JobState.RUNNING))
    rows = session.execute(query.outerjoin(Classifier).order_by(Worker.started_at, Worker.id))
    return [
        ListedWorker(own_id, host, device, bool(is_alive), job_id or 0, name or "")
        for own_id, host, device, is_alive, job_id, name in rows
    ]


def waiting_reason(session: Session, job: Job) -> str:
    """Empty unless the job is waiting for a worker."""
    if job.state not in OPEN_STATES:
        return ""
    known = listed(session)
    if job.state == JobState.RUNNING and (not job.worker_id or any(o.alive and o.id == job.worker_id for o in known)):
        return ""
    able = [own for own in known if own.alive and (own.device != "cpu" or not job.needs_gpu)]
    kind, flag = ("GPU worker", " --device cuda:0") if job.needs_gpu else ("worker", "")
    if not able:
        return f"no {kind} is running; start one with `zsl-server worker{flag}`"
    if not all(own.job_id for own in able):
        return f"a {kind} is about to take it"
    rivals = select(func.count()).where(Job.state == JobState.QUEUED, Job.id < job.id)
    ahead = session.scalars(rivals.where(Job.needs_gpu) if job.needs_gpu else rivals).one()
    return f"every {kind} is busy, and it is number {ahead + 1} in the queue"


def _clock(session: Session) -> ColumnElement[float]:
    """The database's, since machines' own need not agree."""
    if is_sqlite(session):
        return (func.julianday("now") - _JULIAN_1970) * _SECONDS_A_DAY
    return cast(func.extract("epoch", func.now()), Double)
