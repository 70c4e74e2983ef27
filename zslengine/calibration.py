"""Chooses the combiner's offset and temperature from scores on held-out classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, log_sum_exp
from zslengine.metrics import class_balanced_weights
from zslengine.model import Combiner

_OFFSET_CANDIDATES = 200
_TEMPERATURE_RANGE = (0.25, 1e6)
_SEARCH_STEPS = 24


@dataclass(frozen=True)
class Trial:
    """One fold's scores (rows x classes), for rows that its model did not train on."""

    scores: Floats
    labels: Indexes
    seen: Mask


def calibrate(trials: Sequence[Trial], temperature: float | None, unseen_offset: float | None) -> Combiner:
    """Choose whichever value is None: the offset for the best H, then the temperature for the best likelihood."""
    if not trials:
        return Combiner(temperature or 1.0, unseen_offset or 0.0)
    shift = _best_shift(trials)
    temperature = temperature or _best_temperature(trials, shift)
    return Combiner(temperature, shift / temperature if unseen_offset is None else unseen_offset)


def _best_shift(trials: Sequence[Trial]) -> float:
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


def _best_temperature(trials: Sequence[Trial], shift: float) -> float:
    shifted = [trial.scores + np.float32(shift) * ~trial.seen for trial in trials]
    weights = [class_balanced_weights(trial.labels) for trial in trials]

    def loss(log_temperature: float) -> float:
        total = 0.0
        for trial, scores, weight in zip(trials, shifted, weights, strict=True):
            logits = scores * np.float32(np.exp(-log_temperature))
            total += float(weight @ (log_sum_exp(logits) - logits[np.arange(len(logits)), trial.labels]))
        return total

    # The loss has one minimum, so thirds of the range can be ruled out in turn. Ties favour the softer end.
    low, high = np.log(_TEMPERATURE_RANGE)
    for _ in range(_SEARCH_STEPS):
        left, right = low + (high - low) / 3, high - (high - low) / 3
        low, high = (low, right) if loss(left) < loss(right) else (left, high)
    return float(np.exp((low + high) / 2))
