"""Which rows a version rejects of itself, beside those that a call's `false_reject_rate` does."""

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Mask
from zslengine.errors import InvalidInputError
from zslserver.serving.runtime import ServedVersion


def unsure(threshold: float | None, best_probabilities: Floats, rejected: Mask | None) -> Mask | None:
    """Add the rows that are less sure than the threshold to those already rejected."""
    if threshold is None:
        return rejected
    if not 0 <= threshold <= 1:
        raise InvalidInputError(f"min_probability is {threshold:g}; give a probability from 0 to 1")
    return _either(rejected, best_probabilities < threshold)


def of_no_class(served: ServedVersion, rows: Floats, best: ArrayLike, rejected: Mask | None) -> Mask | None:
    """Add the rows that are like the samples labelled "none of these". `best` has each row's class."""
    if (known := served.none_of_these) is None:
        return rejected
    return _either(rejected, known.rule.rejects(rows, np.asarray(best)))


def _either(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first | second
