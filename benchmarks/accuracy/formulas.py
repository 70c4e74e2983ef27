"""The papers' summary figures. A confusion matrix has a row for each true class."""

from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np

from zslengine.arrays import Floats, Mask, unit_rows


def median_normalised_gain(scores: Sequence[Mapping[str, float]], method: str, reference: str) -> float | None:
    """mNRG over data sets, leaving out those where nothing beats the reference."""
    gains = [
        (own[method] - own[reference]) / (best - own[reference])
        for own in scores
        if (best := max(own.values())) > own[reference]
    ]
    return median(gains) if gains else None


def accuracies(confusion: Floats) -> Floats:
    return 100 * confusion.diagonal() / np.maximum(confusion.sum(axis=1), 1)


def precisions(confusion: Floats) -> Floats:
    return accuracies(confusion.T)


def worst_half(confusion: Floats) -> Mask:
    places = np.argsort(np.argsort(accuracies(confusion), kind="stable"))
    return places < (len(confusion) + 1) // 2


def prototype_agreement(confusion: Floats, prototypes: Floats, k: int) -> tuple[float, float]:
    """APR@k and AMR@k, over the classes that have errors."""
    errors, similarity = confusion.astype(float), unit_rows(prototypes) @ unit_rows(prototypes).T
    np.fill_diagonal(errors, 0)
    np.fill_diagonal(similarity, -np.inf)
    overlaps, shares = [], []
    for own, closeness in zip(errors, similarity, strict=True):
        if own.any():
            nearest, mistaken = (np.argsort(-values, kind="stable")[:k] for values in (closeness, own))
            overlaps.append(np.isin(mistaken[own[mistaken] > 0], nearest).sum() / k)
            shares.append(own[nearest].sum() / own.sum())
    return (float(np.mean(overlaps)), float(np.mean(shares))) if overlaps else (float("nan"), float("nan"))
