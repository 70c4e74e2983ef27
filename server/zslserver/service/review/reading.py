"""Reads as many stored samples as one call can afford to compare with each other."""

import threading

import numpy as np

from zslengine.arrays import Floats
from zslengine.review.points import Projection
from zslserver.store.database import Database
from zslserver.store.samples.snapshots import Locations, Snapshot

# Such a call takes a core for some seconds, and up to a few hundred MB. Several at once would crowd out classification.
ONE_AT_A_TIME = threading.Lock()
_MOST_FITTED_ROWS, _MOST_FITTED_VALUES = 4096, 1 << 22


def some_of(locations: Locations, most: int) -> Locations:
    """Choose at random, and keep the order. A sample's luck is its own, so new samples change the choice little."""
    if len(locations) <= most:
        return locations
    luck = (locations["blob_id"] << 32 | locations["position"]).astype(np.uint64)
    for _ in range(3):
        luck = (luck ^ (luck >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return locations[np.sort(np.argpartition(luck, most)[:most])]


def points_of(database: Database, samples: Snapshot, locations: Locations) -> Floats:
    """The samples' stored features, shortened. The long rows are never all in memory."""
    fitted = some_of(locations, min(_MOST_FITTED_ROWS, _MOST_FITTED_VALUES // samples.feature_width))
    projection = Projection.of(samples.rows(database, fitted))
    points = np.empty((len(locations), projection.axes.shape[1]), np.float32)
    for positions, rows in samples.stream(database, locations):
        points[positions] = projection(rows)
    return points
