"""The papers' summary figures. A confusion matrix has a row for each true class."""

from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np

from zslengine.arrays import Floats, Mask


def median_normalised_gain(scores: Sequence[Mapping[str, float]], method: str, reference: str) -> float | None:
    """mNRG over data sets, leaving out those where nothing beats the reference."""
    gains = [
        (by_method[method] - by_method[reference]) / (best - by_method[reference])
        for by_method in scores
        if (best := max(by_method.values())) > by_method[reference]
    ]
    return median(gains) if gains else None


def accuracies(confusion: Floats) -> Floats:
    return 100 * confusion.diagonal() / np.maximum(confusion.sum(axis=1), 1)


def precisions(confusion: Floats) -> Floats:
    return accuracies(confusion.T)


def worst_half(confusion: Floats) -> Mask:
    places = np.argsort(np.argsort(accuracies(confusion), kind="stable"))
    return places < (len(confusion) + 1) // 2
