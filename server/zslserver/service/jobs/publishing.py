"""Stores a job's model, and makes a version of it with every change of classes that was made while it trained."""

import io
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache

import numpy as np
from sqlalchemy.orm import Session

from zslengine import Metrics, Ranking, TrainingData, TrainingResult
from zslengine.arrays import blocks
from zslengine.evaluation.precision import renumbered
from zslengine.model import archive
from zslengine.model.updating import KnownClass
from zslserver import processes
from zslserver.service.jobs.guarding import against_live, warning_of
from zslserver.service.judging.learned import training_set_of
from zslserver.service.judging.scored import Scored
from zslserver.service.judging.thresholds import Router
from zslserver.service.records import RecordWriter
from zslserver.serving.encoding.tuned import TunedEncoders
from zslserver.store import blobs, classifiers
from zslserver.store.database import Database
from zslserver.store.models import records, tunings, versions
from zslserver.store.models.loading import LoadedModel, scarce_records
from zslserver.store.samples.fingerprints import fingerprints_of
from zslserver.store.tables import ClassDefinition, Json, StoredModel, StoredRanking, Tuning
from zslserver.store.training import jobs
from zslserver.values import NO_KEY, JobState


def store_model(
    database: Database,
    attempt: jobs.Attempt,
    result: TrainingResult,
    definitions: Sequence[ClassDefinition],
    tuning: Tuning | None,
    data: TrainingData,
) -> LoadedModel:
    """Write a model in pieces. Nothing reads it until a version names it, and if none ever does it is swept."""
    model, core = result.model, io.BytesIO()
    archive.write_part(model.core, core)
    blob_id = blobs.write(database, core)
    class_ids, fingerprints = np.array([row.class_id for row in definitions]), fingerprints_of(data.features)
    training_set, out_of_fold = training_set_of(fingerprints, class_ids[data.labels]), None
    if result.out_of_fold is not None:
        out_of_fold = renumbered(renumbered(result.out_of_fold, "row", fingerprints), "class", class_ids).tobytes()
    with database.write() as session:
        job = attempt.job(session)
        blobs.keep(session, blob_id)
        stored = StoredModel(
            classifier_id=job.classifier_id,
            job_id=job.id,
            core_blob_id=blob_id,
            recipe=job.recipe | {"method": result.method, "settings": dict(result.settings)},
            notes=list(result.notes),
            expected_metrics=asdict(result.expected) | {"classes": []} if result.expected else None,
            candidates=[vars(candidate) | {"settings": dict(candidate.settings)} for candidate in result.candidates],
            training_set=asdict(training_set),
            out_of_fold=out_of_fold,
        )
        session.add(stored)
        session.flush()
        if tuning:
            tunings.add(session, stored.id, tuning)
        for position, ranking in enumerate(result.rankings):
            session.add(StoredRanking(model_id=stored.id, position=position, **_without_confusers(ranking)))
    rows = [(row.id, KnownClass.of(model.classes, position, None)) for position, row in enumerate(definitions)]
    for block in blocks(len(rows), model.classes.records[0].size):
        with database.write_piece() as session:
            attempt.job(session)
            records.add(session, stored.id, rows[block], bool(tuning))
    scarce = scarce_records(model.core, {row.name: row.class_id for row in definitions})
    revision = job.class_revision
    return LoadedModel(model, job.classifier_id, stored.id, revision, revision, class_ids, scarce, bool(tuning))


def publish(database: Database, attempt: jobs.Attempt, trained: LoadedModel, metrics: Metrics | None) -> None:
    tuned = TunedEncoders(threads=processes.usable_cores())
    writer, stored_metrics = RecordWriter(database, tuned), asdict(metrics) if metrics else None

    @cache
    def scored() -> Scored:
        current = writer.up_to_date(trained)
        with database.read() as session:
            return Scored.of(session, tuned, current, classifiers.by_id(session, trained.classifier_id).sample_revision)

    def succeed(session: Session) -> Json:
        classifier = classifiers.by_id(session, trained.classifier_id, lock=True)
        job, model = attempt.job(session), session.get_one(StoredModel, trained.model_id)
        if (versions.get(session, classifier).model_id if classifier.live_version else 0) != rival_id:
            return {"published": False}
        routing = router.routing(session, classifier)
        model.against_live = asdict(verdict) if verdict else None
        if verdict and verdict.clearly_worse:
            model.held_back = classifier.guarded and not (job.force or job.unpromoted)
            model.notes = [*model.notes, warning_of(verdict)]
        unseen_count, cause = writer.plan(session, classifier, trained).unseen_count, f"trained by job {job.id}"
        live = not (job.unpromoted or model.held_back)
        job.version = versions.publish(
            session, classifier, model.id, unseen_count, cause, stored_metrics, live, routing
        )
        job.fraction = 1.0
        jobs.end(session, job, JobState.SUCCEEDED)
        return {"published": True}

    while True:  # another model may go live while this one is compared
        rival_id, verdict = against_live(database, tuned, trained.classifier_id, scored)
        router = Router(database, trained.classifier_id, scored)
        if writer.write(NO_KEY, succeed)["published"]:
            return


def _without_confusers(ranking: Ranking) -> Json:
    """Confusers are not stored, since their names would go stale as classes change."""
    return asdict(replace(ranking, classes=tuple(replace(ranked, confusers=()) for ranked in ranking.classes)))
