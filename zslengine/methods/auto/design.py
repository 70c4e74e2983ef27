"""The family of closed-form models that `auto` searches. `gaussian` is its plainest member."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zslengine.arrays import Floats
from zslengine.methods.covariance import Spread
from zslengine.model.records.blend import Precision, Prediction
from zslengine.model.records.regression import MeanRegression
from zslengine.model.scaling import Scaling

_ALL_SCALINGS: tuple[Scaling, ...] = ("unit", "root", "standard")


@dataclass(frozen=True)
class Design:
    """The defaults are the safe values, which serve when nothing can be validated."""

    prototype_scalings: tuple[Scaling, ...] = ("unit",)
    kernel_width: float = 2.0
    ridge: float = 0.03
    prototype_weight: float = 0.0
    even_means: bool = False  # give the seen means one length before the regression
    shrinkage: float = 0.5
    uncertainty: float = 0.0
    evening: float = 0.0
    crowding: float = 0.0

    def fit(self, spread: Spread, prototypes: Floats) -> Prediction:
        """`prototypes` are those of the spread's classes."""
        means, variances = spread.means - spread.centre, spread.shrunk_variances(self.shrinkage)
        if self.even_means:
            lengths = np.sqrt(np.square(spread.means_along_axes) @ (1 / variances))[:, None] + 1e-12
            means = means * (lengths.mean() / lengths)
        regressions = tuple(
            MeanRegression.fit(prototypes, means, scaling, self.kernel_width, self.ridge, self.prototype_weight)
            for scaling in self.prototype_scalings
        )
        errors = np.mean([regression.leave_one_out_errors(self.ridge) for regression in regressions], axis=0)
        precision = _precision(spread, variances, errors if self.uncertainty else errors[:0], self.uncertainty)
        typical = 1.0
        if self.evening:
            predicted = (means - errors) @ spread.axes
            typical = float(np.mean(np.square(predicted) @ precision.diagonal))
            typical -= float(np.square(predicted @ precision.correction.T).sum(axis=1).mean())
        return Prediction(regressions, precision, typical, self.evening, means, self.crowding)


def safe_design(shared_space: bool) -> Design:
    return Design(prototype_weight=0.4 if shared_space else 0.0)


def moves(shared_space: bool) -> list[list[dict[str, Any]]]:
    """Groups of changes. A search takes the best of each group in turn."""

    def each(name: str, *values: Any) -> list[dict[str, Any]]:
        return [{name: value} for value in values]

    # A wider kernel needs a smaller ridge for the same smoothness, so the two move together.
    kernels = [(1.0, 0.1), (2.0, 0.01), (2.0, 0.03), (2.0, 0.1), (4.0, 0.01), (4.0, 0.03), (4.0, 0.1)]
    kernels += [(16.0, 0.001), (16.0, 0.003), (16.0, 0.01), (64.0, 0.0003), (64.0, 0.001)]
    return [
        each("prototype_weight", 0.2, 0.3, 0.4, 0.5, 0.7, 1.0) if shared_space else [],
        [{"even_means": even, "evening": evening} for even in (False, True) for evening in (0.0, 0.5, 1.0)],
        each("shrinkage", 0.1, 0.3, 0.5, 0.7, 0.85, 0.95),
        [{"kernel_width": width, "ridge": ridge} for width, ridge in kernels],
        each("prototype_scalings", *((scaling,) for scaling in _ALL_SCALINGS), _ALL_SCALINGS[1:], _ALL_SCALINGS),
        each("uncertainty", 0.0, 0.1, 0.3, 1.0),
        each("crowding", 0.0, 0.15, 0.3),
    ]


def _precision(spread: Spread, variances: Floats, errors: Floats, uncertainty: float) -> Precision:
    """The inverse of the shrunk covariance plus the errors', by Woodbury's identity."""
    errors = errors * (uncertainty / max(len(errors), 1)) ** 0.5
    if len(errors) > errors.shape[1]:
        errors = np.asarray(np.linalg.qr(errors, mode="r"))  # fewer rows with the same covariance
    errors = errors @ spread.axes
    scaled = errors / variances
    inner = np.linalg.cholesky((scaled @ errors.T).astype(np.float64) + np.eye(len(errors)))
    return Precision(spread.axes, 1 / variances, np.linalg.inv(inner).astype(np.float32) @ scaled)
