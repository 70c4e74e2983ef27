"""Expectation-maximisation (EM), which moves the unseen classes' means towards a pool of unlabelled rows."""

from collections.abc import Callable, Iterable

import numpy as np

from zslengine.arrays import Floats, Mask

# The E step. Given all the means and the number of rounds done, it yields blocks of the pool's rows, each with its
# responsibilities: the probability, for each row and class, that the row is of the class.
Expectation = Callable[[Floats, int], Iterable[tuple[Floats, Floats]]]


def run_em(start: Floats, unseen: Mask, anchor: float, rounds: int, expect: Expectation) -> Floats:
    """Return the means. An unseen class's mean in `start` counts as `anchor` rows, and the other means do not move."""
    means = start.copy()
    for done in range(rounds):
        sums, counts = anchor * start[unseen], np.full(unseen.sum(), anchor, start.dtype)
        for rows, responsibilities in expect(means, done):
            sums += responsibilities[:, unseen].T @ rows
            counts += responsibilities.sum(axis=0)[unseen]
        means[unseen] = sums / counts[:, None]
    return means
