"""The training child: load a job's data, train, and publish. It is the only process that imports torch."""

import io
import logging
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import TypeVar

import numpy as np
from sqlalchemy.exc import SQLAlchemyError

from zslengine import Model, Monitor, Progress, TrainingData, train
from zslengine.arrays import Arrays
from zslengine.errors import InvalidInputError, TrainingCancelledError, TrainingError
from zslengine.monitor import Checkpoints
from zslserver import processes
from zslserver.errors import CorruptDataError, RefusalError
from zslserver.jobs import STALL_SECONDS
from zslserver.logs import configure_logging
from zslserver.outages import cause_of, is_outage
from zslserver.service.jobs.publishing import publish, store_model
from zslserver.service.samples.pools import POOLS, UNSEEN_POOLS
from zslserver.service.samples.scoring import score
from zslserver.store import blobs, classes, classifiers
from zslserver.store.database import Database
from zslserver.store.models import loading, versions
from zslserver.store.samples.snapshots import TRAIN, Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Job
from zslserver.store.training import jobs
from zslserver.values import JobState

log = logging.getLogger("zslserver.training")

_NICENESS = 19  # classification on the same machine comes first
_RETRY_SECONDS = 2.0

Result = TypeVar("Result")


def run_attempt(database: Database, attempt: jobs.Attempt, device: str) -> None:
    """Wait out an outage of the database. Any other fault would recur in another attempt, so it fails the job."""
    try:
        _train_and_publish(database, attempt, device)
    except (TrainingCancelledError, SQLAlchemyError):
        raise
    except (InvalidInputError, TrainingError, RefusalError) as error:
        _fail(database, attempt, str(error))
    except Exception as error:
        log.exception("job %d failed", attempt.job_id, extra={"job": attempt.job_id})
        _fail(database, attempt, f"training failed with {type(error).__name__}: {error}")


def _train_and_publish(database: Database, attempt: jobs.Attempt, device: str) -> None:
    job, classifier, definitions, parent = _retrying(lambda: _job_inputs(database, attempt))
    samples = Snapshot(classifier.id, classifier.feature_width, job.sample_revision, job.class_revision)
    recipe = job.recipe
    result = train(
        _retrying(lambda: _training_data(database, classifier, definitions, samples, recipe["pool"])),
        recipe["method"],
        preset=recipe["preset"],
        settings=recipe["settings"],
        seed=recipe["seed"],
        device=device,
        monitor=_monitor(database, attempt, _retrying(lambda: _last_checkpoint(database, job))),
        start_from=parent,
    )
    trained = _retrying(lambda: store_model(database, attempt, result, definitions))
    metrics = _retrying(lambda: score(database, trained, samples))
    _retrying(lambda: publish(database, attempt, trained, metrics))


def _job_inputs(
    database: Database, attempt: jobs.Attempt
) -> tuple[Job, Classifier, Sequence[ClassDefinition], Model | None]:
    with database.read() as session:
        job = attempt.job(session, lock=False)
        classifier = classifiers.by_id(session, job.classifier_id)
        definitions = classes.at_revision(session, classifier.id, job.class_revision)
        start = job.recipe["from_version"]
        parent = loading.load(session, versions.get(session, classifier, start)).model if start else None
    return job, classifier, definitions, parent


def _training_data(
    database: Database, classifier: Classifier, definitions: Sequence[ClassDefinition], samples: Snapshot, pool: str
) -> TrainingData:
    features, class_ids = samples.load(database, TRAIN)
    return TrainingData(
        features,
        np.searchsorted([definition.class_id for definition in definitions], class_ids),
        [definition.name for definition in definitions],
        classes.prototypes_of(definitions, classifier.prototype_width),
        shared_space=classifier.shared_space,
        pool=samples.load(database, POOLS[pool])[0] if pool else None,
        pool_is_unseen=pool in UNSEEN_POOLS,
    )


def _monitor(database: Database, attempt: jobs.Attempt, saved: Arrays) -> Monitor:
    def report(progress: Progress) -> None:
        with _ignoring_outage(), database.write() as session:
            jobs.record_progress(session, attempt, asdict(progress))

    def write_checkpoint(arrays: Arrays) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        with _ignoring_outage():
            blob_id = blobs.write(database, content)
            with database.write() as session:
                jobs.record_checkpoint(session, attempt, blob_id)

    return Monitor(on_progress=report, checkpoints=Checkpoints(saved, write_checkpoint))


def _last_checkpoint(database: Database, job: Job) -> Arrays:
    if job.checkpoint_blob_id is None:
        return {}
    try:
        with database.read() as session:
            return dict(np.load(blobs.read(session, job.checkpoint_blob_id)))
    except CorruptDataError:
        log.warning("job %d starts over, since its checkpoint is damaged", job.id)
        return {}


def _fail(database: Database, attempt: jobs.Attempt, error: str) -> None:
    def fail() -> None:
        with database.write() as session:
            jobs.end(session, attempt.job(session), JobState.FAILED, error)

    _retrying(fail)


def _retrying(work: Callable[[], Result]) -> Result:
    while True:
        with _ignoring_outage():
            return work()
        time.sleep(_RETRY_SECONDS)


@contextmanager
def _ignoring_outage() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        if not is_outage(error):
            raise
        log.warning("the database is unavailable: %s", cause_of(error))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the worker decides
    os.nice(_NICENESS)
    configure_logging()
    arguments = processes.receive_arguments()
    with suppress(TrainingCancelledError):
        database = Database(arguments["url"], STALL_SECONDS)
        run_attempt(database, jobs.Attempt(arguments["job"], arguments["attempt"]), arguments["device"])
