"""The training child: load a job's data, train, and publish. It is the only process that imports torch."""

import io
import logging
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

import numpy as np
from sqlalchemy.exc import SQLAlchemyError

from zslengine.arrays import Arrays
from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError, TrainingCancelledError, TrainingError
from zslengine.monitor import Checkpoints, Monitor, Progress
from zslengine.training import train
from zslserver import processes
from zslserver.background import configure_logging
from zslserver.errors import CorruptDataError, RefusalError
from zslserver.jobs.publication import publish
from zslserver.store import blobs, classes, classifiers, evaluation, jobs, models, versions
from zslserver.store.database import Database
from zslserver.store.samples import POOLS, TRAIN, UNSEEN_POOLS, Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Job, JobState

log = logging.getLogger("zslserver.training")

_NICENESS = 10  # classification on the same machine comes first


def run_attempt(database: Database, attempt: jobs.Attempt, device: str) -> None:
    """Any fault but the database's would only happen again, so it fails the job."""
    try:
        _train_and_publish(database, attempt, device)
    except (TrainingCancelledError, SQLAlchemyError):
        raise
    except (InvalidInputError, TrainingError, RefusalError) as error:
        _fail(database, attempt, str(error))
    except Exception as error:
        log.exception("job %d failed", attempt.job_id)
        _fail(database, attempt, f"training failed with {type(error).__name__}: {error}")


def _train_and_publish(database: Database, attempt: jobs.Attempt, device: str) -> None:
    with database.read() as session:
        job = attempt.job(session, lock=False)
        classifier = classifiers.by_id(session, job.classifier_id)
        definitions = classes.at_revision(session, classifier.id, job.class_revision)
        start = job.recipe["from_version"]
        parent = models.load(session, versions.get(session, classifier, start)).model if start else None
    samples = Snapshot(classifier.id, classifier.feature_width, job.sample_revision, job.class_revision)
    recipe = job.recipe
    result = train(
        _training_data(database, classifier, definitions, samples, recipe["pool"]),
        recipe["method"],
        preset=recipe["preset"],
        settings=recipe["settings"],
        seed=recipe["seed"],
        device=device,
        monitor=_monitor(database, attempt, _last_checkpoint(database, job)),
        start_from=parent,
    )
    trained = models.store(database, attempt, result, definitions)
    publish(database, attempt, trained, evaluation.evaluate(database, trained, samples))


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
        with database.write() as session:
            jobs.record_progress(session, attempt, asdict(progress))

    def write_checkpoint(arrays: Arrays) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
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
    with database.write() as session:
        jobs.end(session, attempt.job(session), JobState.FAILED, error)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the worker decides
    os.nice(_NICENESS)
    configure_logging()
    orders = processes.receive_orders()
    with suppress(TrainingCancelledError):
        run_attempt(Database(orders["url"]), jobs.Attempt(orders["job"], orders["attempt"]), orders["device"])
