"""Chooses the offset, the temperature and the thresholds for rejection, from scores on held-out classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, class_balanced_weights, log_sum_exp
from zslengine.evaluation.metrics import Metrics
from zslengine.model.core import Calibration
from zslengine.model.rejection import RATES, Rejector, familiarity

_OFFSET_CANDIDATES = 200
_TEMPERATURE_RANGE = (0.25, 1e6)
_SEARCH_STEPS = 24


@dataclass(frozen=True)
class Trial:
    """One fold's scores (rows x classes), for rows that its model did not train on."""

    scores: Floats
    labels: Indexes
    seen: Mask

    @cached_property
    def weights(self) -> Floats:
        """As in H, the seen classes count as much as the unseen, and within a side each class as much as another."""
        weights, seen = np.empty(len(self.labels)), self.seen[self.labels]
        for side in (seen, ~seen):
            weights[side] = class_balanced_weights(self.labels[side])
        return weights

    def among_unseen(self) -> "Trial":
        rows, unseen = ~self.seen[self.labels], np.flatnonzero(~self.seen)
        return Trial(self.scores[rows][:, unseen], np.searchsorted(unseen, self.labels[rows]), self.seen[unseen])


class CalibrationResult(NamedTuple):
    calibration: Calibration
    rejector: Rejector | None
    expected: Metrics | None


def calibrate(
    trials: Sequence[Trial], temperature: float | None, unseen_offset: float | None, shift: float | None = None
) -> CalibrationResult:
    """Choose whichever value is None: the offset for the best H, then the temperature for the best likelihood.

    `shift` is that offset in units of scores, if it is known.
    """
    if not trials:
        return CalibrationResult(Calibration(temperature or 1.0, unseen_offset or 0.0), None, None)
    shift = best_shift(trials) if shift is None else shift
    temperature = temperature or best_temperature(trials, shift)
    calibration = Calibration(temperature, shift / temperature if unseen_offset is None else unseen_offset)
    return CalibrationResult(calibration, _rejector(trials, shift), expected_metrics(trials, calibration.score_offset))


def expected_metrics(trials: Sequence[Trial], shift: float) -> Metrics:
    t1, u, s = (list[float]() for _ in range(3))
    for trial in trials:
        hits = (trial.scores + np.float32(shift) * ~trial.seen).argmax(axis=1) == trial.labels
        unseen_hits = np.where(trial.seen, -np.inf, trial.scores).argmax(axis=1) == trial.labels
        unseen = ~trial.seen[trial.labels]
        for figures, right, side in ((t1, unseen_hits, unseen), (u, hits, unseen), (s, hits, ~unseen)):
            if side.any():
                figures.append(100 * float(class_balanced_weights(trial.labels[side]) @ right[side]))
    return Metrics.of_means(t1, u, s)


def _rejector(trials: Sequence[Trial], shift: float) -> Rejector:
    def thresholds(own: Sequence[Trial]) -> Floats:
        values = np.concatenate([familiarity(trial.scores, trial.seen, shift) for trial in own])
        weights = np.concatenate([trial.weights for trial in own])
        return np.quantile(values, RATES, weights=weights, method="inverted_cdf").astype(np.float32)

    return Rejector(shift, thresholds(trials), thresholds([trial.among_unseen() for trial in trials]))


def best_shift(trials: Sequence[Trial]) -> float:
    """A row goes to an unseen class when the shift exceeds its margin, so one pass scores every candidate."""
    margins, seen_credit, unseen_credit = [], [], []
    for trial in trials:
        as_seen = np.where(trial.seen, trial.scores, -np.inf)
        as_unseen = np.where(trial.seen, -np.inf, trial.scores)
        margins.append(as_seen.max(axis=1) - as_unseen.max(axis=1))
        weights = class_balanced_weights(trial.labels)
        seen_credit.append(weights * (as_seen.argmax(axis=1) == trial.labels) / trial.seen.mean())
        unseen_credit.append(weights * (as_unseen.argmax(axis=1) == trial.labels) / (1 - trial.seen.mean()))
    margin = np.concatenate(margins)
    edges = np.quantile(margin, np.linspace(0, 1, _OFFSET_CANDIDATES + 1))
    shifts = (edges[1:] + edges[:-1]) / 2
    goes_unseen = shifts[:, None] > margin
    u, s = goes_unseen @ np.concatenate(unseen_credit), ~goes_unseen @ np.concatenate(seen_credit)
    h = u * s / np.maximum(u + s, 1e-12)
    if h.max() == 0:
        return 0.0
    return float(np.median(shifts[np.isclose(h, h.max())]))


def best_temperature(trials: Sequence[Trial], shift: float) -> float:
    shifted = [trial.scores + np.float32(shift) * ~trial.seen for trial in trials]

    def loss(log_temperature: float) -> float:
        total = 0.0
        for trial, scores in zip(trials, shifted, strict=True):
            logits = scores * np.float32(np.exp(-log_temperature))
            total += float(trial.weights @ (log_sum_exp(logits) - logits[np.arange(len(logits)), trial.labels]))
        return total

    # The loss has one minimum, so thirds of the range can be ruled out in turn. Ties favour the softer end.
    low, high = np.log(_TEMPERATURE_RANGE)
    for _ in range(_SEARCH_STEPS):
        left, right = low + (high - low) / 3, high - (high - low) / 3
        low, high = (low, right) if loss(left) < loss(right) else (left, high)
    return float(np.exp((low + high) / 2))
