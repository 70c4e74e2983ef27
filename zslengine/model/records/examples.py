"""How a discriminant takes in a few examples of a class."""

import numpy as np

from zslengine.arrays import Floats
from zslengine.model.classes import Classes


def moved_discriminant(record: Floats, rows: Floats, pulls: Floats, share: float, known: Classes) -> Floats:
    """The record of a mean that has moved `share` of the way to the rows'. `pulls` is the rows times the precision."""
    weights, bias, rest = record[0, :-1], record[0, -1], 1 - share
    bias = (
        rest**2 * bias - share * rest * (rows.mean(axis=0) @ weights) - share**2 * _mean_square(rows, pulls, known) / 2
    )
    return np.append(rest * weights + share * pulls.mean(axis=0), bias).astype(np.float32)[None]


def _mean_square(rows: Floats, pulls: Floats, known: Classes) -> float:
    """The squared Mahalanobis length of the class's true mean.

    A row's product with itself is mostly noise, which would count against the class. So a typical class's squared
    length takes its place.
    """
    biases = known.records[known.seen if known.seen.any() else slice(None), 0, -1]
    others = rows.sum(axis=0) @ pulls.sum(axis=0) - np.vdot(rows, pulls)
    return float(others - 2 * np.median(biases) * len(rows)) / len(rows) ** 2
