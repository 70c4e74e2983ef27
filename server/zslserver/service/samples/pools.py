"""A pool is a set of samples that a model sees without their labels."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import ColumnElement

from zslengine.checks import quoted
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.store.database import Database
from zslserver.store.samples.snapshots import TEST, TEST_UNSEEN, UNLABELED, Locations, Snapshot

POOLS = {"unlabeled": UNLABELED, "unlabeled-unseen": UNLABELED, "test-unseen": TEST_UNSEEN, "test": TEST}
UNLABELED_POOLS = ("unlabeled", "unlabeled-unseen")
UNSEEN_POOLS = ("unlabeled-unseen", "test-unseen")  # the caller says that they hold no row of a seen class

_MOST_ROWS = 1 << 16
_MOST_FEATURE_VALUES = 1 << 23
_MOST_SCORES = 1 << 26  # rows x classes


def pool_named(name: str, allowed: Collection[str] = tuple(POOLS)) -> ColumnElement[bool]:
    if name not in allowed:
        raise InvalidInputError(f"pool is {quoted(name)}; use one of {', '.join(allowed)}")
    return POOLS[name]


def empty_pool(name: str, otherwise: str) -> NotPossibleError:
    return NotPossibleError(f"pool is {name!r}, but there are no such samples; add some{otherwise}")


def subsample(
    database: Database, samples: Snapshot, pool: str, allowed: Collection[str], class_count: int
) -> Locations:
    """As much of a pool as one call can afford to score, drawn evenly from end to end."""
    with database.read() as session:
        locations = samples.locations(session, pool_named(pool, allowed))
    if not len(locations):
        raise empty_pool(pool, " first")
    size = min(len(locations), _MOST_ROWS, _MOST_FEATURE_VALUES // samples.feature_width, _MOST_SCORES // class_count)
    # Take a random row from each stretch. Every n-th row would miss whole classes where they take turns.
    bounds = np.arange(size + 1) * len(locations) // size
    return locations[np.random.default_rng(0).integers(bounds[:-1], bounds[1:])]
