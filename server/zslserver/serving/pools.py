"""What a version makes of a pool of samples. It sees their features, and never a label."""

from collections.abc import Collection

import numpy as np

from zslengine.evaluation.hardness import Ranking
from zslengine.evaluation.pools import rank_by_frequency
from zslengine.evaluation.suggestions import Suggestion, suggest
from zslengine.model.core import Model
from zslserver.store.database import Database
from zslserver.store.samples import sample_ids
from zslserver.store.samples.snapshots import POOLS, UNSEEN_POOLS, Places, Snapshot, empty_pool, pool_named

_UNLABELLED_POOLS = ("unlabeled", "unlabeled-unseen")
_MOST_ROWS = 1 << 16
_MOST_FEATURE_VALUES = 1 << 23
_MOST_SCORES = 1 << 26  # rows x classes


def ranking(database: Database, samples: Snapshot, model: Model, pool: str, normalised: bool) -> Ranking:
    rows = samples.rows(database, _spread(database, samples, model, pool, POOLS))
    return rank_by_frequency(model, rows, pool in UNSEEN_POOLS, normalised)


def suggestions(
    database: Database, samples: Snapshot, model: Model, pool: str, count: int
) -> list[tuple[str, Suggestion]]:
    """Each with its sample's id."""
    places = _spread(database, samples, model, pool, _UNLABELLED_POOLS)
    found = suggest(model, samples.rows(database, places), pool in UNSEEN_POOLS, count)
    with database.read() as session:
        return list(zip(sample_ids.at(session, samples, places[[own.row for own in found]]), found, strict=True))


def _spread(database: Database, samples: Snapshot, model: Model, pool: str, allowed: Collection[str]) -> Places:
    with database.read() as session:
        places = samples.places(session, pool_named(pool, allowed))
    if not len(places):
        raise empty_pool(pool, " first")
    size = min(len(places), _MOST_ROWS, _MOST_FEATURE_VALUES // samples.feature_width)
    size = min(size, _MOST_SCORES // len(model.classes.names))
    # One row from each stretch, and not every n-th, which would miss whole classes where they take turns.
    bounds = np.arange(size + 1) * len(places) // size
    return places[np.random.default_rng(0).integers(bounds[:-1], bounds[1:])]
