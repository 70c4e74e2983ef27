"""Which unseen classes will cause most errors (HardBoost's hardness metrics). Lower is harder."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Indexes, Mask, blocks, unit_rows
from zslengine.checks import checked_matrix, checked_prototypes
from zslengine.errors import InvalidInputError

_NEAREST_SEEN = 3


@dataclass(frozen=True)
class RankedClass:
    name: str
    score: float
    hard: bool


@dataclass(frozen=True)
class Ranking:
    """Classes, hardest first."""

    metric: str
    classes: tuple[RankedClass, ...]
    round: int = 0  # of self-training, from 1

    @cached_property
    def hard_names(self) -> frozenset[str]:
        return frozenset(entry.name for entry in self.classes if entry.hard)

    def with_hard(self, names: Collection[str]) -> "Ranking":
        return replace(self, classes=tuple(replace(entry, hard=entry.name in names) for entry in self.classes))


def rank_by_similarity(
    class_names: Sequence[str], prototypes: ArrayLike, seen: ArrayLike, hard_count: int | None = None
) -> Ranking:
    """Rank the unseen classes by SS. `seen` has a boolean for each class; by default, the harder half is hard."""
    matrix, mask = checked_matrix(prototypes, "prototypes"), np.asarray(seen)
    if mask.dtype != bool or not len(class_names) == len(matrix) == mask.size:
        raise InvalidInputError("class_names, prototypes and seen must give a name, a row and a boolean for each class")
    scores = _semantic_similarity(checked_prototypes(class_names, matrix, matrix.shape[1]), mask)
    return rank("ss", [class_names[label] for label in np.flatnonzero(~mask).tolist()], scores, hard_count)


def rank(metric: str, names: Sequence[str], scores: Floats | Indexes, hard_count: int | None) -> Ranking:
    if hard_count is None:
        hard_count = (len(names) + 1) // 2
    ranked = (
        RankedClass(names[index], float(scores[index]), place < hard_count)
        for place, index in enumerate(np.argsort(scores, kind="stable").tolist())
    )
    return Ranking(metric, tuple(ranked))


def _semantic_similarity(prototypes: Floats, seen: Mask) -> Floats:
    """The cosine distance to the nearest other unseen class, minus the mean distance to the nearest seen ones."""
    directions = unit_rows(prototypes.astype(np.float64))
    seen_directions, unseen_directions = directions[seen], directions[~seen]
    scores = np.zeros(len(unseen_directions))
    if len(prototypes) < 2:
        return scores
    nearest_count = min(_NEAREST_SEEN, len(seen_directions))
    for block in blocks(len(scores), len(prototypes)):
        to_seen = 1 - unseen_directions[block] @ seen_directions.T
        to_unseen = 1 - unseen_directions[block] @ unseen_directions.T
        np.fill_diagonal(to_unseen[:, block], np.inf)
        scores[block] = (to_unseen if len(scores) > 1 else to_seen).min(axis=1)
        if nearest_count:
            scores[block] -= np.partition(to_seen, nearest_count - 1, axis=1)[:, :nearest_count].mean(axis=1)
    return scores
