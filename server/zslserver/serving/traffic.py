"""Picks rows of live traffic, and holds them until a thread stores them. A call never waits for that.

Each row draws a priority, which is the time plus Gumbel noise, and a classifier keeps the rows with the highest. That
is a random sample in which a row counts e times less for each week of its age, however many servers add to it.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zslengine.arrays import Floats
from zslserver.serving.runtime import ServedVersion
from zslserver.values import Images, Rows, Texts

_FADING_SECONDS = 7 * 24 * 3600
_FLOOR_SECONDS = 3600  # it also sinks when rows are no longer held for review
_MOST_BYTES = 64 << 20
_ROW_OVERHEAD_BYTES = 1024


class Picked(NamedTuple):
    """Some rows of one call."""

    priorities: Floats
    items: Sequence[str | bytes] | None  # texts or image files
    features: Floats | None  # a tuned model's are of no use to the store


class Floor(NamedTuple):
    """The priority that a row needed, when a sample of this size was at this revision."""

    priority: float
    size: int
    sample_revision: int
    read_at: float

    def holds(self, served: ServedVersion, now: float) -> bool:
        is_same = self.size == served.traffic_sample_size and self.sample_revision >= served.sample_revision
        return is_same and now < self.read_at + _FLOOR_SECONDS


class TrafficPicker:
    def __init__(self) -> None:
        self.floors: dict[int, Floor] = {}  # by the classifier's id
        self._waiting: dict[int, list[Picked]] = defaultdict(list)
        self._byte_count, self._lock, self._random = 0, threading.Lock(), np.random.default_rng()

    def offer(self, served: ServedVersion, rows: Rows, features: Floats) -> None:
        """What does not fit in memory is passed over."""
        floor, now = self.floors.get(served.classifier_id), time.time()
        least = floor.priority if floor and floor.holds(served, now) else -math.inf
        priorities = self._random.gumbel(now / _FADING_SECONDS, size=len(features))
        if not len(chosen := (priorities > least).nonzero()[0]):
            return
        items = rows.items if isinstance(rows, Texts | Images) else None
        row_bytes = _ROW_OVERHEAD_BYTES + 4 * features.shape[1]
        if items:
            row_bytes += sum(len(items[row]) for row in chosen.tolist()) // len(chosen)
        with self._lock:
            if (room := (_MOST_BYTES - self._byte_count) // row_bytes) < len(chosen):
                chosen = chosen[np.argsort(-priorities[chosen])[:room]]
            if len(chosen):
                self._byte_count += len(chosen) * row_bytes
                kept_items = None if items is None else [items[row] for row in chosen.tolist()]
                picked = Picked(priorities[chosen], kept_items, None if served.tuned else features[chosen])
                self._waiting[served.classifier_id].append(picked)

    def take(self) -> dict[int, list[Picked]]:
        """All that is waiting, by the classifier's id."""
        with self._lock:
            waiting, self._waiting, self._byte_count = self._waiting, defaultdict(list), 0
        return waiting
