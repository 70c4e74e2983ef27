"""The record builder of `gaussian`, which regresses a class's mean from its prototype."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, unit_rows
from zslengine.model.classes import Classes
from zslengine.model.layers import Layer, Scaling, fit_scaling, forward
from zslengine.model.records.mahalanobis import discriminant_head, median_bias, move_discriminant


@dataclass(frozen=True, eq=False)
class MeanRegression:
    """Kernel ridge regression (RBF) from prototypes to class means."""

    scaling: tuple[Layer, ...]
    anchors: Floats  # the seen classes' scaled prototypes
    gamma: float
    coefficients: Floats
    intercept: Floats
    prototype_weight: float  # in a shared space, the regression explains mean - weight * prototype

    @classmethod
    def fit(
        cls, prototypes: Floats, means: Floats, scaling: Scaling, kernel_width: float, ridge: float, weight: float
    ) -> "MeanRegression":
        """`kernel_width` is in mean squared distances between prototypes. `weight` becomes `prototype_weight`."""
        layers = fit_scaling(scaling, prototypes)
        anchors = forward(layers, prototypes)
        if len(anchors) == 0:
            return cls(layers, anchors, 1.0, means, np.zeros(means.shape[1], np.float32), weight)
        distances = _squared_distances(anchors, anchors)
        gamma = 1 / (kernel_width * max(float(distances.mean()), 1e-6))
        targets = means - weight * unit_rows(prototypes) if weight else means
        intercept = targets.mean(axis=0)
        kernel = np.exp(-gamma * distances) + ridge * np.eye(len(anchors))
        coefficients = np.linalg.solve(kernel, targets - intercept)
        return cls(layers, anchors, gamma, coefficients.astype(np.float32), intercept, weight)

    def leave_one_out_errors(self, ridge: float) -> Floats:
        """Return, for each seen class, by how much a fit without it would miss its mean."""
        kernel = np.exp(-self.gamma * _squared_distances(self.anchors, self.anchors))
        leverage = np.linalg.inv(kernel + ridge * np.eye(len(kernel))).diagonal()
        return (self.coefficients / leverage[:, None]).astype(np.float32)

    def predict(self, prototypes: Floats) -> Floats:
        distances = _squared_distances(forward(self.scaling, prototypes), self.anchors)
        means = np.exp(-self.gamma * distances) @ self.coefficients + self.intercept
        if self.prototype_weight:
            means += self.prototype_weight * unit_rows(prototypes)
        return np.asarray(means, np.float32)


@dataclass(frozen=True, eq=False)
class RegressionBuilder:
    regression: MeanRegression
    origin: Floats  # the trunk subtracts this from rows, which keeps float32 scores small
    precision: Floats

    def build(self, prototypes: Floats, known: Classes) -> Floats:
        return self.records(self.regression.predict(prototypes))

    def move_record(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        return move_discriminant(record, rows, rows @ self.precision, share, median_bias(known))

    def records(self, means: Floats) -> Floats:
        centred = means - self.origin
        return discriminant_head(centred, centred @ self.precision)[:, None]


def _squared_distances(left: Floats, right: Floats) -> Floats:
    left, right = left.astype(np.float64), right.astype(np.float64)
    return np.maximum(np.square(left).sum(axis=1)[:, None] + np.square(right).sum(axis=1) - 2 * left @ right.T, 0)
