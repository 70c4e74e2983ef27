"""Which unlabelled rows are most worth labelling."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats
from zslengine.model import Model


@dataclass(frozen=True)
class Suggestion:
    row: int
    guess: str
    probability: float


def suggest(model: Model, pool: Floats, pool_is_unseen: bool, count: int) -> list[Suggestion]:
    scope = "unseen" if pool_is_unseen else "all"
    probabilities, names = model.predict_proba(pool, scope), model.class_names(scope)
    best = probabilities.max(axis=1)
    return [
        Suggestion(row, names[probabilities[row].argmax()], float(best[row]))
        for row in np.argsort(best)[:count].tolist()
    ]
