"""Which unseen classes will cause most errors (HardBoost's hardness metrics). A lower score is harder."""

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
_SAMPLE_CLASSES = 64
_SAME_DIRECTION = 1e-5  # a cosine distance, just above float32's rounding

Confusers = Sequence[Sequence[str]]  # for each class, the names of those that it may be mistaken for


@dataclass(frozen=True)
class RankedClass:
    name: str
    score: float
    hard: bool
    confusers: tuple[str, ...] = ()


@dataclass(frozen=True)
class ClassOutlook(RankedClass):
    duplicate_of: str = ""  # another class whose prototype points the same way


@dataclass(frozen=True)
class Ranking:
    """Classes, hardest first."""

    metric: str
    classes: tuple[RankedClass, ...]
    round: int = 0  # the round of self-training, from 1; otherwise 0

    @cached_property
    def hard_names(self) -> frozenset[str]:
        return frozenset(entry.name for entry in self.classes if entry.hard)

    @classmethod
    def from_plain(cls, metric: str, classes: Iterable[Mapping[str, Any]], round: int) -> "Ranking":
        """Rebuild a ranking that went through `asdict` and JSON."""
        entries = (RankedClass(**{**entry, "confusers": tuple(entry.get("confusers", ()))}) for entry in classes)
        return cls(metric, tuple(entries), round)

    def with_hard(self, names: Collection[str]) -> "Ranking":
        return replace(self, classes=tuple(replace(entry, hard=entry.name in names) for entry in self.classes))


def rank_by_similarity(
    class_names: Sequence[str], prototypes: ArrayLike, seen: ArrayLike, hard_count: int | None = None
) -> Ranking:
    """Rank unseen classes by semantic similarity (SS). `seen` marks the others. By default, half count as hard."""
    matrix, mask = checked_matrix(prototypes, "prototypes"), np.asarray(seen)
    if mask.dtype != bool or not len(class_names) == len(matrix) == mask.size:
        raise InvalidInputError("class_names, prototypes and seen must give a name, a row and a boolean for each class")
    directions = unit_rows(checked_prototypes(class_names, matrix, matrix.shape[1]).astype(np.float64))
    unseen, names = np.flatnonzero(~mask), np.array([*class_names], object)
    scores, nearest, _ = _neighbourhoods(directions, mask, unseen)
    return rank("ss", names[unseen].tolist(), scores, hard_count, names[nearest].tolist())


def rank(
    metric: str, names: Sequence[str], scores: Floats | Indexes, hard_count: int | None, confusers: Confusers = ()
) -> Ranking:
    hard_count = (len(names) + 1) // 2 if hard_count is None else hard_count
    confusers = confusers or [()] * len(names)
    ranked = (
        RankedClass(names[index], float(scores[index]), place < hard_count, tuple(confusers[index]))
        for place, index in enumerate(np.argsort(scores, kind="stable").tolist())
    )
    return Ranking(metric, tuple(ranked))


def assess(names: Sequence[str], prototypes: Floats, seen: Mask, positions: Sequence[int]) -> list[ClassOutlook]:
    """Score a few unseen classes without ranking them all. A class is hard if it is below a sample's median SS."""
    if len(positions) == 0:
        return []
    unseen = np.flatnonzero(~seen)
    sample = unseen[:: math.ceil(len(unseen) / max(_SAMPLE_CLASSES, len(positions)))]
    distinct, places = np.unique(np.concatenate([positions, sample]), return_inverse=True)
    scores, nearest, distances = (part[places] for part in _neighbourhoods(unit_rows(prototypes), seen, distinct))
    median = np.sort(scores[len(positions) :])[(len(sample) - 1) // 2] + _SAME_DIRECTION
    return [
        ClassOutlook(
            names[position],
            float(score),
            bool(score <= median or (apart[:1] < _SAME_DIRECTION).any()),
            tuple(names[other] for other in near),
            names[near[0]] if len(near) and apart[0] < _SAME_DIRECTION else "",
        )
        for position, score, near, apart in zip(positions, scores, nearest, distances, strict=False)
    ]


def _neighbourhoods(directions: Floats, seen: Mask, chosen: Indexes) -> tuple[Floats, Indexes, Floats]:
    """Return each chosen unseen class's SS, its nearest classes of any kind, and their cosine distances.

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
