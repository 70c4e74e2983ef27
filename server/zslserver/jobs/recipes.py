"""Checks a recipe against its classifier, so that an impossible job is refused before it is queued."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from zslengine.methods.catalogue import Recipe, resolve, resolve_fine_tuning
from zslserver.jobs.footprint import check_footprint
from zslserver.store import classes
from zslserver.store.models import versions
from zslserver.store.samples.snapshots import TRAIN, Snapshot, empty_pool, pool_named
from zslserver.store.tables import Classifier, Json, StoredModel


@dataclass(frozen=True)
class RecipeRequest:
    method: str
    preset: str
    settings: Mapping[str, Any]
    seed: int
    pool: str
    from_version: int


def checked_recipe(session: Session, classifier: Classifier, request: RecipeRequest, most_bytes: int) -> Json:
    """The request as a job stores it, with every setting."""
    recipe, pool = _resolved(session, classifier, request), request.pool
    samples, pool_kind = Snapshot.of(classifier), pool_named(pool) if pool else None
    row_count = samples.count(session, TRAIN)
    recipe.check_possible(row_count, classifier.class_count, classifier.shared_space, has_pool=bool(pool))
    pool_count = 0 if pool_kind is None else samples.count(session, pool_kind)
    if pool and not pool_count:
        raise empty_pool(pool, ", or leave it out")
    seen_count = len(samples.trained_class_ids(session))
    check_footprint(recipe.settings, classifier, row_count + pool_count, seen_count, most_bytes)
    if recipe.priors is not None:
        recipe.check_priors([row.name for row, seen in classes.with_seen(session, samples) if not seen])
    return vars(request) | {"method": recipe.method, "settings": recipe.settings}


def _resolved(session: Session, classifier: Classifier, request: RecipeRequest) -> Recipe:
    if not request.from_version:
        return resolve(request.method, request.preset, request.settings)
    parent = session.get_one(StoredModel, versions.get(session, classifier, request.from_version).model_id).recipe
    return resolve_fine_tuning(request.method, request.preset, request.settings, parent["method"], parent["settings"])
