"""Suggests unlabelled rows to label: those that the model is unsure of, spread over the unseen classes."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats
from zslengine.evaluation.pools import PoolPredictions
from zslengine.model.model import Model

GUESSES = 5
_LIKELIEST_CLASSES = 8
_SEEN_WORTH = 0.02  # a seen class learns little from one more row, and only at the next training
_DOUBT_POWER = 0.75
_LEAST_DOUBT = 0.02


@dataclass(frozen=True)
class Suggestion:
    row: int
    guesses: list[tuple[str, float]]  # its likeliest classes in order, with their probabilities


def suggest(model: Model, pool: Floats, pool_is_unseen: bool, count: int) -> list[Suggestion]:
    """Pick rows one by one. Each pick lowers the worth of further rows of its likely classes."""
    if len(pool) == 0:
        return []
    predictions = PoolPredictions(model, pool, model.classes.in_scope("unseen" if pool_is_unseen else "all"))
    classes, shares = predictions.likeliest_classes(_LIKELIEST_CLASSES)
    worth, taken = np.where(model.classes.seen, _SEEN_WORTH, 1.0), np.zeros(len(model.classes.seen))
    doubt = (1 - shares[:, 0] + _LEAST_DOUBT) ** _DOUBT_POWER
    suggestions = []
    for _ in range(min(count, len(pool))):
        row = int(np.argmax(doubt * (shares * (worth / (1 + taken) ** 2)[classes]).sum(axis=1)))
        names = [model.classes.names[label] for label in classes[row, :GUESSES]]
        suggestions.append(Suggestion(row, list(zip(names, shares[row, :GUESSES].tolist(), strict=True))))
        taken[classes[row]] += shares[row]
        doubt[row] = -1
    return suggestions
