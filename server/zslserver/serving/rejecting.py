"""Which rows a version rejects of itself, beside those that a call's `false_reject_rate` does."""

from zslengine.arrays import Floats, Mask
from zslengine.errors import InvalidInputError


def below(threshold: float | None, best_probabilities: Floats, rejected: Mask | None) -> Mask | None:
    """Add the rows that are less sure than the threshold to those already rejected."""
    if threshold is None:
        return rejected
    if not 0 <= threshold <= 1:
        raise InvalidInputError(f"min_probability is {threshold:g}; give a probability from 0 to 1")
    return best_probabilities < threshold if rejected is None else rejected | (best_probabilities < threshold)
