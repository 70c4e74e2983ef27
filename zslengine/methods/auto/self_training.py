"""Teaches a model that has few rows, or none, its own corrected guesses about a pool."""

import math
from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Mask, random_stream, softmax, unit_rows
from zslengine.data import TrainingData
from zslengine.methods.auto.clustering import guess_classes
from zslengine.methods.auto.logistic import fit_correction, rival_shift
from zslengine.model.classes import linear_scores
from zslengine.model.rejection import RATES, Rejector, familiarity
from zslengine.monitor import Monitor

MOST_ROWS, MOST_SCORES = 12_000, 8_000_000
_OUTLIER_RATE = 0.02  # rows that would be rejected at this rate are left out
# If half of a pool would be rejected at this rate, it earns trust only over this range of mean confidence.
_RATE_OF_A_LOW_MEDIAN, _CONFIDENCE_RANGE = 0.12, (0.52, 0.62)
_MODEL_WEIGHT = 0.5
_PENALTY = 0.3
_SPARED_ONE_IN = 5
_ERRORS_MENDED = 0.35  # about this share of a model's errors go, given a pool that it can fully trust


@dataclass(frozen=True)
class Taught:
    change: Floats  # to add to the head
    temperature: float
    rejector: Rejector | None
    trust: float = 0.0  # from 0 to 1


def learn_from_pool(
    data: TrainingData, head: Floats, temperature: float, rejector: Rejector | None, seed: int, monitor: Monitor
) -> Taught:
    assert data.pool is not None
    classes, untaught = data.pool_classes, Taught(np.zeros_like(head), temperature, rejector)
    if classes.sum() < 2:
        return untaught
    count = min(MOST_ROWS, MOST_SCORES // len(head))
    rows = unit_rows(data.pool[random_stream(seed, "pool").permutation(len(data.pool))[:count]])
    scores = linear_scores(rows, head[classes])
    seen, unseen_shift = data.seen[classes], rejector.unseen_shift if rejector else 0.0
    best, rates = familiarity(scores, seen, unseen_shift), (_OUTLIER_RATE, _RATE_OF_A_LOW_MEDIAN)
    outlying, low = (rejector.threshold(rate, seen) if rejector else -np.inf for rate in rates)
    if np.median(best) >= low:
        rows, scores, trust = rows[best >= outlying], scores[best >= outlying], 1.0
    else:  # either the pool is about other things, or the classes are broad topics, which no row is very near to
        trust = float(np.interp(_confidence(scores, temperature), _CONFIDENCE_RANGE, (0, 1)))
        rejector = Rejector(unseen_shift, thresholds := np.quantile(best, RATES).astype(np.float32), thresholds)
    guesses = guess_classes(rows, scores / temperature, unit_rows(data.prototypes[classes]), monitor)
    if not (trust := trust * guesses.trust):
        return untaught

    centre, length = rows.mean(axis=0), math.sqrt(rows.var(axis=0).sum() + 1e-12)

    def correction(chosen: Mask) -> Floats:
        logits = _MODEL_WEIGHT / temperature * scores[chosen]
        fitted = fit_correction((rows[chosen] - centre) / length, guesses.shares[chosen], logits, _PENALTY, monitor)
        weights = fitted[:, :-1] / length
        return trust * temperature / _MODEL_WEIGHT * np.column_stack([weights, fitted[:, -1] - weights @ centre])

    # Rows that a fit has not met show how its scores will look on new ones.
    spared = np.arange(len(rows)) % _SPARED_ONE_IN == 0
    before, after = scores[spared], scores[spared] + linear_scores(rows[spared], correction(~spared))
    shift, change = rival_shift(before, after, after.argmax(axis=1)), np.zeros_like(head)
    change[classes] = correction(np.ones(len(rows), bool))
    change[classes, -1] += shift

    confidence = _confidence(before, temperature)
    wanted = confidence + _ERRORS_MENDED * trust * (1 - confidence)
    temperatures = (temperature * np.geomspace(0.5, 4, 40)).tolist()
    temperature = min(temperatures, key=lambda tried: abs(_confidence(after, tried) - wanted))
    # The thresholds do not rise with the pool's scores, or they would reject the rows of any class registered later.
    return Taught(change, temperature, rejector, trust)


def _confidence(scores: Floats, temperature: float) -> float:
    return float(softmax(scores / temperature).max(axis=1).mean())
