"""Submitting a job. Its recipe is checked first, so that an impossible job is refused before it is queued."""

from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from zslengine.memory import Sizes
from zslengine.methods.catalogue import AUTO, Recipe, resolve, resolve_fine_tuning
from zslengine.methods.presets import QUICK
from zslserver.service.backend import Backend
from zslserver.service.jobs.footprint import check_footprint, footprint_of
from zslserver.service.jobs.tracking import Job, JobRecipe, get_job
from zslserver.service.jobs.tunable import check_encoder, check_has_texts
from zslserver.service.samples.pools import UNSEEN_POOLS, empty_pool, pool_named
from zslserver.store import classes, classifiers
from zslserver.store.models import versions
from zslserver.store.requests import earlier_outcome, write_once
from zslserver.store.samples.snapshots import TRAIN, Snapshot
from zslserver.store.tables import Classifier, Json, StoredModel
from zslserver.store.training import jobs
from zslserver.values import RequestKey


def submit_job(
    backend: Backend, name: str, request: JobRecipe, unpromoted: bool, needs_gpu: bool, force: bool, key: RequestKey
) -> Job:
    def enqueue(session: Session) -> Json:
        locked = classifiers.by_id(session, classifier.id, lock=True)
        if request.from_version:  # it may just have been deleted; from here on, it cannot be
            versions.get(session, locked, request.from_version)
        job_id = jobs.create(session, locked, recipe, unpromoted, needs_gpu, force, memory)
        backend.queue.enqueue(session, job_id, needs_gpu, memory)
        return {"job_id": job_id, "warnings": warnings}

    with backend.database.read() as session:
        # A retry is not checked again, since the samples may have changed.
        if not (outcome := earlier_outcome(session, key)):
            classifier = classifiers.named(session, name)
            recipe, memory, warnings = _checked(backend, session, classifier, request, needs_gpu)
    outcome = outcome or write_once(backend.database, key, enqueue)
    return replace(get_job(backend, name, outcome["job_id"]), warnings=outcome.get("warnings", []))


def _checked(
    backend: Backend, session: Session, classifier: Classifier, request: JobRecipe, needs_gpu: bool
) -> tuple[Json, int, list[str]]:
    """The request as a job stores it, with every setting; the bytes that it should need; and the warnings about it."""
    request = replace(request, method=request.method or AUTO, preset=request.preset or QUICK)
    recipe, pool = _resolved(session, classifier, request), request.pool
    samples, in_pool = Snapshot.of(classifier), pool_named(pool) if pool else None
    counts = np.array([*samples.counts_by_class(session, TRAIN).values()], np.int64)
    row_count, tuned_bytes = int(counts.sum()), 0
    if recipe.tunes:
        check_has_texts(session, classifier, pool)
        tuned_bytes = check_encoder(backend, classifier)
    recipe.check_possible(row_count, classifier.class_count, classifier.shared_space, has_pool=bool(pool))
    pool_count = 0 if in_pool is None else samples.count(session, in_pool)
    if pool and not pool_count:
        raise empty_pool(pool, ", or leave it out")
    counts = np.pad(counts, (0, max(classifier.class_count - len(counts), 0)))
    widths = classifier.feature_width, classifier.prototype_width
    sizes = Sizes(counts, *widths, classifier.shared_space, pool_count, pool in UNSEEN_POOLS, tuned_bytes)
    footprint = footprint_of(session, recipe, sizes, classifier, needs_gpu)
    check_footprint(session, footprint, needs_gpu, backend.most_job_bytes)
    if recipe.priors is not None:
        recipe.check_priors([row.name for row, seen in classes.with_seen(session, samples) if not seen])
    ignored = recipe.ignored(classifier.shared_space, bool(pool), pool in UNSEEN_POOLS)
    return vars(request) | {"method": recipe.method, "settings": recipe.settings}, footprint.byte_count, ignored


def _resolved(session: Session, classifier: Classifier, request: JobRecipe) -> Recipe:
    if not request.from_version:
        return resolve(request.method, request.preset, request.settings)
    parent = session.get_one(StoredModel, versions.get(session, classifier, request.from_version).model_id).recipe
    return resolve_fine_tuning(request.method, request.preset, request.settings, parent["method"], parent["settings"])
