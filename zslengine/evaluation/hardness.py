"""Which unseen classes will cause most errors (HardBoost's hardness metrics). A lower score is harder."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Indexes, Mask
from zslengine.checks import checked_matrix, checked_prototypes
from zslengine.errors import InvalidInputError
from zslengine.evaluation.neighbours import Neighbours, find_neighbours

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
    return SimilarityRanker().rank(
        class_names, checked_prototypes(class_names, matrix, matrix.shape[1]), mask, hard_count
    )


class SimilarityRanker:
    """Ranks one set of classes after another by SS. It compares only the classes that have changed since the last."""

    def __init__(self) -> None:
        self._last: tuple[list[tuple[str, bool, int]], Neighbours] | None = None

    def rank(self, names: Sequence[str], prototypes: Floats, seen: Mask, hard_count: int | None = None) -> Ranking:
        keys = list(zip(names, seen.tolist(), (hash(row.tobytes()) for row in prototypes), strict=True))
        earlier_keys, earlier = self._last or ([], None)
        positions = {key: position for position, key in enumerate(keys)}
        moved = np.array([positions.get(key, -1) for key in earlier_keys], np.int64)
        neighbours = find_neighbours(prototypes, seen, np.flatnonzero(~seen), earlier, moved)
        self._last, named = (keys, neighbours), np.array([*names], object)
        scores, nearest, _ = _similarities(neighbours, seen)
        return rank("ss", named[neighbours.classes].tolist(), scores, hard_count, named[nearest].tolist())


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


def assess(
    names: Sequence[str], prototypes: Floats, seen: Mask, positions: Sequence[int], earlier: Neighbours | None = None
) -> tuple[list[ClassOutlook], Neighbours | None]:
    """Score a few unseen classes without ranking them all. A class is hard if it is below a sample's median SS.

    The neighbours that it returns save most of the work of a later call, if classes have only been appended since.
    """
    if len(positions) == 0:
        return [], None
    unseen = np.flatnonzero(~seen)
    sample = unseen[:: math.ceil(len(unseen) / max(_SAMPLE_CLASSES, len(positions)))]
    distinct, places = np.unique(np.concatenate([positions, sample]), return_inverse=True)
    neighbours = find_neighbours(prototypes, seen, distinct, earlier)
    scores, nearest, distances = (part[places] for part in _similarities(neighbours, seen))
    median = np.sort(scores[len(positions) :])[(len(sample) - 1) // 2] + _SAME_DIRECTION
    outlooks = [
        ClassOutlook(
            names[position],
            float(score),
            bool(score <= median or (apart[:1] < _SAME_DIRECTION).any()),
            tuple(names[other] for other in near),
            names[near[0]] if len(near) and apart[0] < _SAME_DIRECTION else "",
        )
        for position, score, near, apart in zip(positions, scores, nearest, distances, strict=False)
    ]
    return outlooks, neighbours


def _similarities(neighbours: Neighbours, seen: Mask) -> tuple[Floats, Indexes, Floats]:
    """Return each of these unseen classes' SS, its nearest classes of any kind, and their cosine distances.

    SS is the distance to the nearest other unseen class, minus the mean distance to the nearest seen ones.
    """
    count, seen_count = min(MOST_CONFUSERS, max(len(seen) - 1, 0)), min(_NEAREST_SEEN, int(seen.sum()))
    is_alone = (~seen).sum() == 1
    scores = neighbours.distances(seen=bool(is_alone))[:, 0] if count else np.zeros(len(neighbours.classes))
    if seen_count:
        scores -= neighbours.distances(seen=True)[:, :seen_count].mean(axis=1)
    return scores, *neighbours.of_any_kind(count)
