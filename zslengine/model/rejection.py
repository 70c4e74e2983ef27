"""The answer "none of these". A row's familiarity is its best score in scope, and a low one rejects the row."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.errors import InvalidInputError

_LEAST_RATE, _MOST_RATE = 0.001, 0.5
RATES = np.linspace(0, _MOST_RATE, 501)


@dataclass(frozen=True, eq=False)
class Rejector:
    unseen_shift: float  # this is added to unseen classes' scores, and a caller's `unseen_bias` is not
    # For each of `RATES`, the familiarity that this share of held-out rows fell below.
    thresholds: Floats
    unseen_thresholds: Floats  # for a scope with no seen class

    def threshold(self, false_reject_rate: float, seen: Mask) -> float:
        """`seen` has a value for each class in scope."""
        if not _LEAST_RATE <= false_reject_rate <= _MOST_RATE:
            raise InvalidInputError(
                f"false_reject_rate is {false_reject_rate:g}; give a share from {_LEAST_RATE} to {_MOST_RATE}"
            )
        return float(np.interp(false_reject_rate, RATES, self.thresholds if seen.any() else self.unseen_thresholds))


def familiarity(scores: Floats, seen: Mask, unseen_shift: float) -> Floats:
    return (scores + np.float32(unseen_shift) * ~seen).max(axis=1)


def thresholds_of(values: Floats, weights: Floats) -> Floats:
    """Return the familiarity below which each of `RATES` of the rows' weight lies."""
    return np.quantile(values, RATES, weights=weights, method="inverted_cdf").astype(np.float32)
