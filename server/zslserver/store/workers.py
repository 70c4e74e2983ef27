"""Workers' heartbeats."""

from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from zslserver.store.database import upsert
from zslserver.store.tables import Worker


def beat(session: Session, worker_id: str, device: str, stopped: bool = False) -> None:
    row = upsert(session, Worker).values(id=worker_id, device=device, beats=0, stopped=stopped)
    later = {"beats": Worker.beats + 1, "stopped": stopped}
    session.execute(row.on_conflict_do_update(index_elements=["id"], set_=later))


def others(session: Session, worker_id: str) -> Sequence[Worker]:
    return session.scalars(select(Worker).where(Worker.id != worker_id)).all()


def forget(session: Session, worker: Worker) -> None:
    session.execute(delete(Worker).filter_by(id=worker.id, beats=worker.beats))
