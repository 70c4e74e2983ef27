"""HarST's rounds on cluster centres, as a start for EM. A draw of rows counts as that many copies of their mean."""

import math
from collections.abc import Callable

import numpy as np

from zslengine.arrays import Floats, Mask


def teach_hard_classes(
    points: Floats, start: Floats, unseen: Mask, anchor: float, rounds: int, logits: Callable[[Floats], Floats]
) -> Floats:
    """Return the centres. Each round moves the half of the unseen classes that get the fewest points."""
    sums, weights = anchor * start, np.full(len(start), anchor, np.float32)
    classes, hard_count = np.flatnonzero(unseen), math.ceil(unseen.sum() / 2)
    for number in range(1, rounds + 1):
        labels = logits(sums / weights[:, None]).argmax(axis=1)
        counts = np.bincount(labels, minlength=len(start))[classes]
        drawn = number * counts.sum() / (rounds * hard_count)
        for label in classes[np.argsort(counts, kind="stable")[:hard_count]]:
            if len(members := points[labels == label]):
                sums[label] += drawn * members.mean(axis=0)
                weights[label] += drawn
    return sums / weights[:, None]
