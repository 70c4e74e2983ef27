"""Every class's mean in a network's space: measured where a class has rows, and regressed where it has none."""

import math
from itertools import product

import numpy as np

from zslengine.arrays import Floats, Indexes
from zslengine.methods.covariance import class_means
from zslengine.model.layers import Scaling
from zslengine.model.records.regression import MeanRegression

_SCALINGS: tuple[Scaling, ...] = ("unit", "root", "standard")
_KERNEL_WIDTHS = (2.0, 1.0, 4.0, 16.0)
_RIDGES = (0.03, 0.001, 0.01, 0.1, 0.3)
_MOST_SEARCHED_CLASSES = 400


def regression_of_means(rows: Floats, labels: Indexes, prototypes: Floats) -> tuple[Floats, MeanRegression]:
    """Return every class's mean, and the regression, whose settings best predict each measured mean from the rest."""
    means, measured = np.empty((len(prototypes), rows.shape[1]), np.float32), np.unique(labels)
    means[measured] = class_means(rows, labels)
    searched = measured[:: math.ceil(len(measured) / _MOST_SEARCHED_CLASSES)]

    def error(settings: tuple[Scaling, float, float]) -> float:
        regression = MeanRegression.fit(prototypes[searched], means[searched], *settings, weight=0.0)
        return float(np.square(regression.leave_one_out_errors(ridge=settings[2])).sum())

    best = min(product(_SCALINGS, _KERNEL_WIDTHS, _RIDGES), key=error)
    regression = MeanRegression.fit(prototypes[measured], means[measured], *best, weight=0.0)
    missing = np.setdiff1d(np.arange(len(prototypes)), measured)
    means[missing] = regression.predict(prototypes[missing])
    return means, regression
