"""The answer "none of these": how familiar a row is, and how unfamiliar is too much."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.errors import InvalidInputError
from zslengine.layers import TrunkLayer, forward

LEAST_RATE, MOST_RATE = 0.001, 0.5
RATES = np.linspace(0, MOST_RATE, 501)


@dataclass(frozen=True, eq=False)
class Rejector:
    """Familiarity is the best score in scope, less the squared length of the row's `remoteness`."""

    remoteness: tuple[TrunkLayer, ...]  # from the trunk's output; none if every row is as remote as any other
    unseen_shift: float  # added to the unseen classes' scores
    # For each of `RATES`, the familiarity that this share of held-out rows fell below.
    thresholds: Floats
    unseen_thresholds: Floats  # for a scope with no seen class

    def familiarity(self, rows: Floats, scores: Floats, seen: Mask) -> Floats:
        best = (scores + np.float32(self.unseen_shift) * ~seen).max(axis=1)
        return best - np.square(forward(self.remoteness, rows)).sum(axis=1) if self.remoteness else best

    def threshold(self, false_reject_rate: float, seen: Mask) -> float:
        """`seen` has a value for each class in scope."""
        if not LEAST_RATE <= false_reject_rate <= MOST_RATE:
            raise InvalidInputError(
                f"false_reject_rate is {false_reject_rate:g}; give a share from {LEAST_RATE} to {MOST_RATE}"
            )
        return float(np.interp(false_reject_rate, RATES, self.thresholds if seen.any() else self.unseen_thresholds))
