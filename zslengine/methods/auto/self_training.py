"""Teaches a model that has few rows, or none, its own corrected guesses about a pool."""

import math
from dataclasses import replace

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, random_stream, softmax, unit_rows
from zslengine.data import TrainingData
from zslengine.methods.auto.clustering import guess_classes
from zslengine.methods.auto.logistic import fit_correction
from zslengine.model.classes import linear_scores
from zslengine.model.rejection import RATES, Rejector
from zslengine.monitor import Monitor

_MOST_ROWS, _MOST_SCORES = 12_000, 8_000_000
_STRANGER_RATE = 0.02  # rows that would be rejected at this rate are left out
_MODEL_WEIGHT = 0.5
_PENALTY = 0.3
_SPARED_ONE_IN = 5
_ERRORS_MENDED = 0.3  # about this share of a model's errors go, given a pool that it can fully trust


def learn_from_pool(
    data: TrainingData, head: Floats, temperature: float, rejector: Rejector | None, seed: int, monitor: Monitor
) -> tuple[Floats, float, Rejector | None, float]:
    """Return what to add to the head, the new temperature and rejector, and how far the pool was trusted."""
    assert data.pool is not None
    classes, change = data.pool_classes, np.zeros_like(head)
    count = min(_MOST_ROWS, _MOST_SCORES // len(head))
    rows = unit_rows(data.pool[random_stream(seed, "pool").permutation(len(data.pool))[:count]])
    if classes.sum() < 2:
        return change, temperature, rejector, 0.0
    scores = linear_scores(rows, head[classes])
    if rejector is not None:
        familiar = scores.max(axis=1) >= rejector.threshold(_STRANGER_RATE, np.zeros(1, bool))
        if familiar.mean() < 0.75:  # the rest of such a pool is probably strangers too
            return change, temperature, rejector, 0.0
        rows, scores = rows[familiar], scores[familiar]
    guesses = guess_classes(rows, scores / temperature, unit_rows(data.prototypes[classes]), monitor)
    if not guesses.trust:
        return change, temperature, rejector, 0.0

    centre, length = rows.mean(axis=0), math.sqrt(rows.var(axis=0).sum() + 1e-12)

    def correction(chosen: Mask) -> Floats:
        logits = _MODEL_WEIGHT / temperature * scores[chosen]
        fitted = fit_correction((rows[chosen] - centre) / length, guesses.shares[chosen], logits, _PENALTY, monitor)
        weights = fitted[:, :-1] / length
        return guesses.trust * temperature / _MODEL_WEIGHT * np.column_stack([weights, fitted[:, -1] - weights @ centre])

    # Rows that a fit has not met show how its scores will look on new ones.
    spared = np.arange(len(rows)) % _SPARED_ONE_IN == 0
    before, after = scores[spared], scores[spared] + linear_scores(rows[spared], correction(~spared))
    shift = rival_shift(before, after, after.argmax(axis=1))
    change[classes] = correction(np.ones(len(rows), bool))
    change[classes, -1] += shift

    confidence = _confidence(before, temperature)
    wanted = confidence + _ERRORS_MENDED * guesses.trust * (1 - confidence)
    temperature = min(
        (temperature * np.geomspace(0.5, 4, 40)).tolist(), key=lambda tried: abs(_confidence(after, tried) - wanted)
    )
    if rejector is not None and classes.all():
        rise = np.quantile(after.max(axis=1) + shift, RATES) - np.quantile(before.max(axis=1), RATES)
        thresholds = np.minimum.accumulate((rejector.thresholds + rise)[::-1])[::-1].astype(np.float32)
        # A scope with no seen class may be the pool's classes, or ones that are registered later and have not risen.
        rejector = replace(rejector, thresholds=thresholds) if data.seen.any() else Rejector(0.0, thresholds, thresholds)
    return change, temperature, rejector, guesses.trust


def rival_shift(before: Floats, after: Floats, labels: Indexes) -> float:
    """Return the bias that keeps a row's best wrong class as strong as it was, which is what a new class must beat."""
    own = np.arange(before.shape[1]) == labels[:, None]
    return float(np.mean(np.where(own, -np.inf, before).max(axis=1) - np.where(own, -np.inf, after).max(axis=1)))


def _confidence(scores: Floats, temperature: float) -> float:
    return float(softmax(scores / temperature).max(axis=1).mean())
