"""Which unseen classes will cause most errors (HardBoost's hardness metrics). Lower is harder."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Indexes, Mask, blocks, top_columns, unit_rows
from zslengine.checks import checked_matrix, checked_prototypes
from zslengine.errors import InvalidInputError

MOST_CONFUSERS = 3
_NEAREST_SEEN = 3
_YARDSTICK_CLASSES = 64
_SAME_DIRECTION = 1e-5  # a cosine distance, just above float32's rounding


@dataclass(frozen=True)
class RankedClass:
    name: str
    score: float
    hard: bool
    confusers: tuple[str, ...] = ()


@dataclass(frozen=True)
class ClassOutlook:
    name: str
    score: float
    hard: bool
    confusers: tuple[str, ...]
    duplicate_of: str


@dataclass(frozen=True)
class Ranking:
    """Classes, hardest first."""

    metric: str
    classes: tuple[RankedClass, ...]
    round: int = 0  # of self-training, from 1

    @cached_property
    def hard_names(self) -> frozenset[str]:
        return frozenset(entry.name for entry in self.classes if entry.hard)

    @classmethod
    def from_plain(cls, metric: str, classes: Iterable[Mapping[str, Any]], round: int) -> "Ranking":
        """The inverse of `asdict` and JSON."""
        entries = (RankedClass(**{**own, "confusers": tuple(own.get("confusers", ()))}) for own in classes)
        return cls(metric, tuple(entries), round)

    def with_hard(self, names: Collection[str]) -> "Ranking":
        return replace(self, classes=tuple(replace(entry, hard=entry.name in names) for entry in self.classes))


def rank_by_similarity(
    class_names: Sequence[str], prototypes: ArrayLike, seen: ArrayLike, hard_count: int | None = None
) -> Ranking:
    """Rank the unseen classes by SS. `seen` has a boolean for each class; by default, the harder half is hard."""
    matrix, mask = checked_matrix(prototypes, "prototypes"), np.asarray(seen)
    if mask.dtype != bool or not len(class_names) == len(matrix) == mask.size:
        raise InvalidInputError("class_names, prototypes and seen must give a name, a row and a boolean for each class")
    directions = unit_rows(checked_prototypes(class_names, matrix, matrix.shape[1]).astype(np.float64))
    unseen, names = np.flatnonzero(~mask), np.array([*class_names], object)
    scores, nearest, _ = _neighbourhoods(directions, mask, unseen)
    return rank("ss", names[unseen].tolist(), scores, hard_count, names[nearest].tolist())


def rank(
    metric: str,
    names: Sequence[str],
    scores: Floats | Indexes,
    hard_count: int | None,
    confusers: Sequence[Sequence[str]] = (),
) -> Ranking:
    if hard_count is None:
        hard_count = (len(names) + 1) // 2
    ranked = (
        RankedClass(
            names[index], float(scores[index]), place < hard_count, tuple(confusers[index]) if confusers else ()
        )
        for place, index in enumerate(np.argsort(scores, kind="stable").tolist())
    )
    return Ranking(metric, tuple(ranked))


def assess(names: Sequence[str], prototypes: Floats, seen: Mask, positions: Sequence[int]) -> list[ClassOutlook]:
    """The outlook of some unseen classes. Its cost grows with their number times all classes'."""
    if len(positions) == 0:
        return []
    unseen = np.flatnonzero(~seen)
    yardstick = unseen[:: math.ceil(len(unseen) / max(_YARDSTICK_CLASSES, len(positions)))]
    distinct, places = np.unique(np.concatenate([positions, yardstick]), return_inverse=True)
    scores, nearest, distances = (own[places] for own in _neighbourhoods(unit_rows(prototypes), seen, distinct))
    bar = np.sort(scores[len(positions) :])[(len(yardstick) - 1) // 2] + _SAME_DIRECTION
    return [
        ClassOutlook(
            names[position],
            float(score),
            bool(score <= bar or (apart[:1] < _SAME_DIRECTION).any()),
            tuple(names[other] for other in near),
            names[near[0]] if len(near) and apart[0] < _SAME_DIRECTION else "",
        )
        for position, score, near, apart in zip(positions, scores, nearest, distances, strict=False)
    ]


def _neighbourhoods(directions: Floats, seen: Mask, chosen: Indexes) -> tuple[Floats, Indexes, Floats]:
    """For each chosen unseen class: SS, its nearest classes of any kind, and their cosine distances.

    SS is the distance to the nearest other unseen class, minus the mean distance to the nearest seen ones.
    """
    count, seen_count = min(MOST_CONFUSERS, max(len(seen) - 1, 0)), min(_NEAREST_SEEN, int(seen.sum()))
    scores, apart = np.zeros(len(chosen)), np.zeros((len(chosen), count))
    nearest = np.zeros((len(chosen), count), np.int64)
    for block in blocks(len(chosen) if count else 0, len(seen)):
        distances = 1 - directions[chosen[block]] @ directions.T
        np.put_along_axis(distances, chosen[block, None], np.inf, axis=1)
        scores[block] = distances[:, ~seen if (~seen).sum() > 1 else seen].min(axis=1)
        if seen_count:
            scores[block] -= np.partition(distances[:, seen], seen_count - 1, axis=1)[:, :seen_count].mean(axis=1)
        nearest[block] = top_columns(-distances, count)
        apart[block] = np.take_along_axis(distances, nearest[block], axis=1)
    return scores, nearest, apart
