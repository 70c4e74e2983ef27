"""A job's row, and its moves from state to state."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from zslapi.limits import MOST_OPEN_JOBS
from zslengine.errors import TrainingCancelledError
from zslserver.errors import LimitError, NotFoundError
from zslserver.store import blobs
from zslserver.store.tables import Classifier, Job, JobEvent, Json, Worker, now
from zslserver.values import OPEN_STATES, JobState

_MOST_CRASHES = 3


@dataclass(frozen=True)
class Attempt:
    """One run of a job. It may write only until the job ends or a later attempt begins."""

    job_id: int
    number: int

    def holds(self, job: Job | None) -> bool:
        return job is not None and job.state == JobState.RUNNING and job.attempt == self.number

    def job(self, session: Session, lock: bool = True) -> Job:
        job = _locked(session, self.job_id) if lock else session.get(Job, self.job_id)
        if job is None or not self.holds(job):
            raise TrainingCancelledError
        return job


def create(
    session: Session,
    classifier: Classifier,
    recipe: Json,
    unpromoted: bool = False,
    needs_gpu: bool = False,
    force: bool = False,
    memory: int | None = None,
) -> int:
    if session.scalars(select(func.count()).where(Job.state.in_(OPEN_STATES))).one() >= MOST_OPEN_JOBS:
        raise LimitError(f"{MOST_OPEN_JOBS} jobs are already waiting or running; wait for some, or cancel them")
    job = Job(
        classifier_id=classifier.id,
        class_revision=classifier.class_revision,
        sample_revision=classifier.sample_revision,
        recipe=recipe,
        unpromoted=unpromoted,
        needs_gpu=needs_gpu,
        force=force,
        memory=memory,
    )
    session.add(job)
    session.flush()
    return job.id


def get(session: Session, classifier: Classifier, job_id: int, lock: bool = False) -> Job:
    job = _locked(session, job_id) if lock else session.get(Job, job_id)
    if job is None or job.classifier_id != classifier.id:
        raise NotFoundError(f"job_id is {job_id}, but {classifier.name!r} has no such job; list its jobs")
    return job


def page(session: Session, classifier_id: int, before_id: int, size: int) -> Sequence[Job]:
    query = select(Job).where(Job.classifier_id == classifier_id, Job.id < before_id)
    return session.scalars(query.order_by(Job.id.desc()).limit(size)).all()


def events(session: Session, job_id: int, after_id: int, size: int) -> Sequence[JobEvent]:
    query = select(JobEvent).where(JobEvent.job_id == job_id, JobEvent.id > after_id)
    return session.scalars(query.order_by(JobEvent.id).limit(size)).all()


def all_open(session: Session) -> Sequence[Job]:
    return session.scalars(select(Job).where(Job.state.in_(OPEN_STATES)).order_by(Job.id)).all()


def first_waiting(session: Session, has_gpu: bool, memory: int | None = None) -> int | None:
    """The oldest open job that such a worker may run, and that no living worker holds."""
    held = select(Worker.id).where(Worker.id == Job.worker_id, Job.state == JobState.RUNNING).exists()
    query = select(func.min(Job.id)).where(Job.state.in_(OPEN_STATES), ~held)
    if memory is not None:
        query = query.where(func.coalesce(Job.memory, 0) <= memory)
    return session.scalar(query if has_gpu else query.where(~Job.needs_gpu))


def counts_by_state(session: Session) -> dict[str, int]:
    return dict(session.execute(select(Job.state, func.count()).group_by(Job.state)).tuples().all())


def count_ahead(session: Session, job: Job) -> int:
    """How many queued jobs a worker would take before this one."""
    earlier = select(func.count()).where(Job.state == JobState.QUEUED, Job.id < job.id)
    return session.scalars(earlier.where(Job.needs_gpu) if job.needs_gpu else earlier).one()


def by_starting_version(session: Session, classifier_id: int) -> dict[int, int]:
    """The ids of the open jobs, by the version that each fine-tunes."""
    query = select(Job.recipe, Job.id).where(Job.classifier_id == classifier_id, Job.state.in_(OPEN_STATES))
    return {recipe["from_version"]: job_id for recipe, job_id in session.execute(query)}


def open_since(session: Session, classifier_id: int, sample_revision: int) -> list[int]:
    """The open jobs that train on a later revision of the samples than this."""
    query = select(Job.id).filter_by(classifier_id=classifier_id).where(Job.state.in_(OPEN_STATES))
    return list(session.scalars(query.where(Job.sample_revision > sample_revision).order_by(Job.id)))


def any_since(session: Session, classifier_id: int, sample_revision: int) -> bool:
    query = select(Job.id).filter_by(classifier_id=classifier_id).where(Job.sample_revision > sample_revision)
    return session.scalar(query.limit(1)) is not None


def cancel_all(session: Session, classifier_id: int) -> list[int]:
    query = select(Job).where(Job.classifier_id == classifier_id, Job.state.in_(OPEN_STATES))
    open_jobs = session.scalars(query.with_for_update(key_share=True)).all()
    for job in open_jobs:
        end(session, job, JobState.CANCELLED)
    return [job.id for job in open_jobs]


def begin_attempt(session: Session, job_id: int, cause: str, worker_id: str | None = None) -> Attempt | None:
    """Return None if the job is over. A job that is still marked running has crashed, for the given cause."""
    job = _locked(session, job_id)
    if job is None or job.state not in OPEN_STATES:
        return None
    if job.state == JobState.RUNNING:
        job.crashes += 1
        if job.crashes >= _MOST_CRASHES:
            end(session, job, JobState.FAILED, f"training stopped {_MOST_CRASHES} times in a row: {cause}")
            return None
    job.state, job.attempt, job.started_at = JobState.RUNNING, job.attempt + 1, job.started_at or now()
    job.worker_id = worker_id
    return Attempt(job.id, job.attempt)


def hand_back(session: Session, attempt: Attempt) -> None:
    """Leave the job for another worker, with no crash counted against it."""
    job = _locked(session, attempt.job_id)
    if job is not None and attempt.holds(job):
        job.state = JobState.QUEUED


def fail(session: Session, attempt: Attempt, error: str) -> None:
    job = _locked(session, attempt.job_id)
    if job is not None and attempt.holds(job):
        end(session, job, JobState.FAILED, error)


def fail_unstarted(session: Session, job_id: int, error: str) -> None:
    job = _locked(session, job_id)
    if job is not None and job.state == JobState.QUEUED and not job.attempt:
        end(session, job, JobState.FAILED, error)


def record_progress(session: Session, attempt: Attempt, progress: Json) -> None:
    attempt.job(session).fraction = progress["fraction"]
    session.add(JobEvent(job_id=attempt.job_id, progress=progress))


def record_checkpoint(session: Session, attempt: Attempt, blob_id: int) -> None:
    job = attempt.job(session)
    blobs.keep(session, blob_id)
    _drop_checkpoint(session, job)
    job.checkpoint_blob_id, job.crashes = blob_id, 0


def end(session: Session, job: Job, state: JobState, error: str = "") -> None:
    job.state, job.error, job.ended_at = state, error, now()
    _drop_checkpoint(session, job)


def _drop_checkpoint(session: Session, job: Job) -> None:
    if job.checkpoint_blob_id is not None:
        blobs.discard(session, job.checkpoint_blob_id)
        job.checkpoint_blob_id = None


def _locked(session: Session, job_id: int) -> Job | None:
    return session.get(Job, job_id, with_for_update={"key_share": True})
