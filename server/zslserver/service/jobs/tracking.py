"""Reading, watching and cancelling jobs, and listing the workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy.orm import Session

from zslengine import Progress
from zslengine.errors import NotPossibleError
from zslserver.errors import UnavailableError
from zslserver.service.backend import Backend
from zslserver.service.paging import NEWEST, Page, page_size, read_token, write_token
from zslserver.store import classifiers, tables
from zslserver.store.training import jobs, workers
from zslserver.store.training.workers import ListedWorker
from zslserver.values import OPEN_STATES, JobState

_WATCH_SECONDS = 0.1
_MOST_POLLS_A_SECOND = 40  # of all watches together, since each poll takes time from classification
_MOST_EVENTS_AT_ONCE = 1000
_MAY_USE_NO_GPU = {"gaussian": "never uses one", "auto": "uses one only with many labelled samples"}


@dataclass(frozen=True)
class JobRecipe:
    method: str
    preset: str
    settings: Mapping[str, Any]
    seed: int
    pool: str
    from_version: int


@dataclass(frozen=True)
class Job:
    id: int
    classifier: str
    recipe: JobRecipe
    state: JobState
    fraction: float
    attempts: int
    error: str
    version: int
    create_time: datetime
    start_time: datetime | None
    end_time: datetime | None
    unpromoted: bool
    needs_gpu: bool
    waiting_reason: str
    force: bool
    warnings: Sequence[str] = ()


def get_job(backend: Backend, name: str, job_id: int) -> Job:
    with backend.database.read() as session:
        row = jobs.get(session, classifiers.named(session, name), job_id)
    return _reported(backend, name, [row])[0]


def list_jobs(backend: Backend, name: str, asked_size: int, token: str) -> Page[Job]:
    size, (before_id,) = page_size(asked_size), read_token(token, NEWEST)
    with backend.database.read() as session:
        rows = jobs.page(session, classifiers.named(session, name).id, before_id, size + 1)
    return Page(_reported(backend, name, rows[:size]), write_token(rows[size - 1].id) if len(rows) > size else "")


def watch_job(
    backend: Backend, name: str, job_id: int, is_watched: Callable[[], bool]
) -> Iterator[tuple[Job, list[Progress]]]:
    """Yield the job and its new progress whenever either changes, until the job ends or the caller leaves."""
    sent, last_event = None, 0
    backend.open_watches.add(watch := object())
    try:
        while is_watched():
            with backend.database.read() as session:
                row = jobs.get(session, classifiers.named(session, name), job_id)
                events = jobs.events(session, job_id, last_event, _MOST_EVENTS_AT_ONCE)
            (job,) = _reported(backend, name, [row])
            if events or job != sent:
                yield job, [Progress(**event.progress) for event in events]
                sent, last_event = job, events[-1].id if events else last_event
            if len(events) == _MOST_EVENTS_AT_ONCE:
                continue
            if job.state not in OPEN_STATES:
                return
            if backend.stopping.wait(max(_WATCH_SECONDS, len(backend.open_watches) / _MOST_POLLS_A_SECOND)):
                raise UnavailableError(f"the server is stopping; job {job_id} is kept, so watch it again later")
    finally:
        backend.open_watches.discard(watch)


def cancel_job(backend: Backend, name: str, job_id: int) -> Job:
    with backend.database.write() as session:
        row = jobs.get(session, classifiers.named(session, name), job_id, lock=True)
        if row.state in OPEN_STATES:
            jobs.end(session, row, JobState.CANCELLED)
        elif row.state != JobState.CANCELLED:
            raise NotPossibleError(f"job {job_id} has already {row.state}, so there is nothing to cancel")
    backend.queue.withdraw([job_id])
    return _described(row, name, waiting_reason="")


def list_workers(backend: Backend, asked_size: int, token: str) -> Page[ListedWorker]:
    size, (start,) = page_size(asked_size), read_token(token, 0)
    with backend.database.read() as session:
        rows = workers.listed(session)[start:]
    return Page(rows[:size], write_token(start + size) if len(rows) > size else "")


def _reported(backend: Backend, name: str, rows: Sequence[tables.Job]) -> list[Job]:
    if any(row.version for row in rows):  # whoever hears that a job has succeeded can use its version at once
        backend.registry.catch_up(name)
    with backend.database.read() as session:
        return [_described(row, name, _waiting_reason(session, row)) for row in rows]


def _waiting_reason(session: Session, job: tables.Job) -> str:
    """Empty unless the job is waiting for a worker."""
    if job.state not in OPEN_STATES:
        return ""
    alive = [worker for worker in workers.listed(session) if worker.alive]
    if job.state == JobState.RUNNING and (not job.worker_id or any(worker.id == job.worker_id for worker in alive)):
        return ""
    if shortfall := workers.shortfall(alive, job.needs_gpu, job.memory):
        return shortfall
    able = [worker for worker in alive if worker.can_run(job.needs_gpu, job.memory)]
    kind, flag = ("GPU worker", " --device cuda:0") if job.needs_gpu else ("worker", "")
    if not able:
        reason = f"no {kind} is running; start one with `zsl-server worker{flag}`"
        if job.needs_gpu and (method := job.recipe["method"]) in _MAY_USE_NO_GPU:
            reason += f", or submit it again without asking for a GPU, since {method} {_MAY_USE_NO_GPU[method]}"
        return reason
    if not all(worker.job_id for worker in able):
        return f"a {kind} is about to take it"
    if len(able) < sum(worker.has_device(job.needs_gpu) for worker in alive):
        return f"every {kind} with enough memory for it is busy"
    return f"every {kind} is busy, and it is number {jobs.count_ahead(session, job) + 1} in the queue"


def _described(row: tables.Job, classifier: str, waiting_reason: str) -> Job:
    return Job(
        id=row.id,
        classifier=classifier,
        recipe=JobRecipe(**row.recipe),
        state=JobState(row.state),
        fraction=row.fraction,
        attempts=row.attempt,
        error=row.error,
        version=row.version,
        create_time=row.created_at,
        start_time=row.started_at,
        end_time=row.ended_at,
        unpromoted=row.unpromoted,
        needs_gpu=row.needs_gpu,
        waiting_reason=waiting_reason,
        force=row.force,
    )
