"""The training child: load a job's data, train, and publish. It is the only process that imports torch."""

import io
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sqlalchemy.exc import SQLAlchemyError

from zslengine import Model, Monitor, Progress, TrainingData, train
from zslengine.arrays import Arrays
from zslengine.errors import InvalidInputError, TrainingCancelledError, TrainingError
from zslengine.methods.catalogue import resolve
from zslengine.monitor import Checkpoints
from zslengine.tuning import Corpus, train_tuned
from zslserver import memory, processes
from zslserver.errors import CorruptDataError, RefusalError
from zslserver.jobs import STALL_SECONDS, tuning
from zslserver.logs import configure_logging
from zslserver.outages import cause_of, is_outage
from zslserver.service.jobs.publishing import publish, store_model
from zslserver.service.samples.pools import POOLS, UNSEEN_POOLS
from zslserver.service.samples.scoring import score
from zslserver.serving.encoding.samples import as_read_by
from zslserver.store import blobs, classes, classifiers
from zslserver.store.database import Database
from zslserver.store.models import loading, tunings, versions
from zslserver.store.samples.snapshots import NO_LOCATIONS, TRAIN, Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Job
from zslserver.store.training import jobs

log = logging.getLogger("zslserver.training")

_NICENESS = 19  # classification on the same machine comes first
_RETRY_SECONDS = 2.0
_TUNING_SHARE = 0.95  # of a job's progress; the tuned encoder then reads the stored samples
_ROW_COUNT = "row count"  # its name in a checkpoint

Result = TypeVar("Result")


def run_attempt(database: Database, attempt: jobs.Attempt, device: str, failure_file: Path | None = None) -> None:
    """Wait out an outage of the database. Any other fault would recur in another attempt, so it fails the job.

    On a GPU the fault may be the card's. It is then written to `failure_file`, and the worker decides.
    """

    def fail(error: str) -> None:
        if failure_file and device != "cpu":
            failure_file.write_text(error, "utf-8")
        else:
            _retrying(lambda: _fail(database, attempt, error))

    try:
        with tempfile.TemporaryDirectory(prefix="zsl-job-") as folder:
            _train_and_publish(database, attempt, device, Path(folder))
    except TrainingCancelledError:
        raise
    except (InvalidInputError, TrainingError, RefusalError) as error:
        fail(str(error))
    except Exception as error:
        log.exception("job %d failed", attempt.job_id, extra={"job": attempt.job_id})
        fail(f"training failed with {type(error).__name__}: {cause_of(error)}")


def _train_and_publish(database: Database, attempt: jobs.Attempt, device: str, folder: Path) -> None:
    trained, samples = _train(database, attempt, device, folder)
    memory.return_free_pages()
    metrics = _retrying(lambda: score(database, trained, samples, samples.revision))
    _retrying(lambda: publish(database, attempt, trained, metrics))


def _train(
    database: Database, attempt: jobs.Attempt, device: str, folder: Path
) -> tuple[loading.LoadedModel, Snapshot]:
    """Return the stored model, and the samples as it reads them. The rows are freed before it is scored."""
    job, classifier, definitions, parent = _retrying(lambda: _job_inputs(database, attempt))
    samples = Snapshot(classifier.id, classifier.feature_width, job.sample_revision, job.class_revision)
    method, pool = job.recipe["method"], job.recipe["pool"]
    options: dict[str, Any] = {key: job.recipe[key] for key in ("preset", "settings", "seed")} | {"device": device}
    source, target = (folder / "encoder" if resolve(method).tunes else None), folder / "tuned"
    data, corpus = _retrying(lambda: _training_data(database, classifier, definitions, samples, pool, source))
    row_count = len(data.features) + (0 if data.pool is None else len(data.pool))
    monitor = _monitor(database, attempt, _retrying(lambda: _last_checkpoint(database, job, row_count)), row_count)
    encoder = tuned = None
    if corpus is None:
        result = train(data, method, monitor=monitor, start_from=parent, **options)
    else:
        training, encoding = monitor.stage("", 0, _TUNING_SHARE), monitor.stage("encoding", _TUNING_SHARE, 1)
        result, is_tuned = train_tuned(data, corpus, target, method, monitor=training, **options)
        if is_tuned:
            encoder = _retrying(lambda: tuning.loaded_with_vectors(database, target, samples, encoding))
            tuned = _retrying(lambda: tunings.write(database, target, encoder.remembered))
    trained = _retrying(lambda: store_model(database, attempt, result, definitions, tuned, data))
    return trained, as_read_by(encoder, samples, skips_textless=True)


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
    database: Database,
    classifier: Classifier,
    definitions: Sequence[ClassDefinition],
    samples: Snapshot,
    pool: str,
    encoder: Path | None,
) -> tuple[TrainingData, Corpus | None]:
    """A job that tunes gives a folder for its classifier's encoder, and gets the texts too."""
    with database.read() as session:
        rows = samples.locations(session, TRAIN)
        pool_rows = samples.locations(session, POOLS[pool]) if pool else NO_LOCATIONS
    corpus = None
    if encoder is not None:
        tuning.unpack_encoder(database, classifier.id, encoder)
        (rows, texts), (pool_rows, pool_texts) = (tuning.with_texts(database, part) for part in (rows, pool_rows))
        corpus = Corpus(encoder, texts, [*map(classes.words_of, definitions)], pool_texts if pool else None)
    data = TrainingData(
        samples.rows(database, rows),
        np.searchsorted([definition.class_id for definition in definitions], rows["class_id"]),
        [definition.name for definition in definitions],
        classes.prototypes_of(definitions, classifier.prototype_width),
        shared_space=classifier.shared_space,
        pool=samples.rows(database, pool_rows) if pool else None,
        pool_is_unseen=pool in UNSEEN_POOLS,
        encoder=classifier.encoder,
    )
    return data, corpus


def _monitor(database: Database, attempt: jobs.Attempt, saved: Arrays, row_count: int) -> Monitor:
    def report(progress: Progress) -> None:
        with _ignoring_outage(), database.write() as session:
            jobs.record_progress(session, attempt, asdict(progress))

    def write_checkpoint(arrays: Arrays) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays, **{_ROW_COUNT: np.array(row_count)})
        with _ignoring_outage():
            blob_id = blobs.write(database, content)
            with database.write() as session:
                jobs.record_checkpoint(session, attempt, blob_id)

    return Monitor(on_progress=report, checkpoints=Checkpoints(saved, write_checkpoint))


def _last_checkpoint(database: Database, job: Job, row_count: int) -> Arrays:
    if job.checkpoint_blob_id is None:
        return {}
    try:
        with database.read() as session:
            saved = dict(np.load(blobs.read(session, job.checkpoint_blob_id)))
    except CorruptDataError:
        log.warning("job %d starts over, since its checkpoint is damaged", job.id)
        return {}
    if saved.pop(_ROW_COUNT, row_count) != row_count:
        log.warning("job %d starts over, since some of its texts have been erased", job.id)
        return {}
    return saved


def _fail(database: Database, attempt: jobs.Attempt, error: str) -> None:
    with database.write() as session:
        jobs.fail(session, attempt, error)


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


def _exit_once_orphaned(orphaned: threading.Event, folder: str) -> None:
    orphaned.wait()
    shutil.rmtree(folder, ignore_errors=True)  # the worker would have, but it has died
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the worker decides
    if sys.platform != "win32":
        os.nice(_NICENESS)
    configure_logging()
    orphaned = threading.Event()
    arguments = processes.receive_arguments(on_orphaned=orphaned.set)
    threading.Thread(target=_exit_once_orphaned, args=(orphaned, arguments["folder"]), daemon=True).start()
    tempfile.tempdir = arguments["folder"]
    with suppress(TrainingCancelledError):
        database = Database(arguments["url"], STALL_SECONDS)
        attempt = jobs.Attempt(arguments["job"], arguments["attempt"])
        run_attempt(database, attempt, arguments["device"], Path(arguments["failure_file"]))
