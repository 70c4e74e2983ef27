"""Precision against coverage: how right a model is on the rows that it is surest of (selective classification)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zslengine.arrays import Indexes

# A model's answers for held-out rows: the best class's probability, whether it is right, and what the row counts for.
# Where training knows them, "row" and "class" say which row it was and which class it got, and are otherwise -1.
Answers = NDArray[np.void]
ANSWER = np.dtype([("probability", "<f4"), ("right", "?"), ("weight", "<f4"), ("row", "<i8"), ("class", "<i8")])
REJECTED = -1.0  # the probability of a row that is rejected at any threshold
_MOST_POINTS = 100


@dataclass(frozen=True)
class CurvePoint:
    threshold: float  # the least probability that is kept
    precision: float
    coverage: float


def answers_of(probabilities: ArrayLike, right: ArrayLike, weights: ArrayLike = 1.0) -> Answers:
    answers = np.empty(np.size(probabilities), ANSWER)
    answers["probability"], answers["right"], answers["weight"] = probabilities, right, weights
    answers["row"] = answers["class"] = -1
    return answers


def renumbered(answers: Answers, field: str, numbers: Indexes) -> Answers:
    """Replace each known "row" or "class" by what `numbers` has at that position."""
    changed = answers.copy()
    changed[field] = np.where(answers[field] < 0, -1, numbers[answers[field]])
    return changed


class PrecisionCurve:
    """One point for each distinct probability, from the highest down."""

    def __init__(self, answers: Answers) -> None:
        ordered = answers[np.argsort(-answers["probability"])]
        probabilities, weights = ordered["probability"], ordered["weight"].astype(np.float64)
        ends = (np.diff(probabilities, append=REJECTED) != 0) & (probabilities != REJECTED)
        self._thresholds, self._total = probabilities[ends], weights.sum()
        self._kept, self._right = weights.cumsum()[ends], (weights * ordered["right"]).cumsum()[ends]
        # One more row is taken to be wrong, so that a few right answers do not prove a high precision.
        self._shown = self._right / (self._kept + 1)

    @property
    def best_precision(self) -> float:
        return float(self._shown.max(initial=0))

    def reaching(self, precision: float) -> CurvePoint | None:
        """The point that keeps most rows at this precision. If that is all of them, its threshold is 0."""
        if not len(found := np.flatnonzero(self._shown >= precision)):
            return None
        point = self._point(found[-1])
        return CurvePoint(0.0, point.precision, point.coverage) if found[-1] == len(self._kept) - 1 else point

    def at(self, threshold: float) -> CurvePoint | None:
        if not (count := int((self._thresholds >= np.float32(threshold)).sum())):
            return None
        point = self._point(count - 1)
        return CurvePoint(threshold, point.precision, point.coverage)

    def points(self) -> list[CurvePoint]:
        """Some of the points, evenly spaced in coverage."""
        wanted = np.linspace(0, self._kept[-1], _MOST_POINTS + 1)[1:] if len(self._kept) else ()
        return [self._point(index) for index in np.unique(np.searchsorted(self._kept, wanted))]

    def _point(self, index: int) -> CurvePoint:
        kept = self._kept[index]
        return CurvePoint(float(self._thresholds[index]), float(self._right[index] / kept), float(kept / self._total))
