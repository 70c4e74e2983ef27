"""The record builder of `gaussian`, which regresses a class's mean from its prototype."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, blocks, unit_rows
from zslengine.model.classes import Classes
from zslengine.model.layers import Layer, Scaling, fit_scaling, forward
from zslengine.model.records.mahalanobis import discriminant_head, median_bias, move_discriminant

# NumPy's solvers make up to three copies. SciPy's need not, but are slow to import and bring their own threads.
MOST_COPIED_CLASSES = 1024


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
        distances = _distances_among(anchors)
        gamma = 1 / (kernel_width * max(float(distances.mean()), 1e-6))
        targets = means - weight * unit_rows(prototypes) if weight else means
        intercept = targets.mean(axis=0)
        coefficients = _solve(_to_kernel(distances, gamma, ridge), targets - intercept)
        return cls(layers, anchors, gamma, coefficients.astype(np.float32), intercept, weight)

    def leave_one_out_errors(self, ridge: float) -> Floats:
        """Return, for each seen class, by how much a fit without it would miss its mean."""
        leverage = _diagonal_of_inverse(_to_kernel(_distances_among(self.anchors), self.gamma, ridge))
        return (self.coefficients / leverage[:, None]).astype(np.float32)

    def predict(self, prototypes: Floats) -> Floats:
        anchors, coefficients = self.anchors.astype(np.float64), self.coefficients.astype(np.float64)
        result = np.empty((len(prototypes), len(self.intercept)), np.float32)
        for block in blocks(len(prototypes), max(coefficients.shape)):
            distances = _squared_distances(forward(self.scaling, prototypes[block]), anchors)
            means = np.exp(-self.gamma * distances) @ coefficients + self.intercept
            if self.prototype_weight:
                means += self.prototype_weight * unit_rows(prototypes[block])
            result[block] = means
        return result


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
    left, right = np.asarray(left, np.float64), np.asarray(right, np.float64)
    return np.maximum(np.square(left).sum(axis=1)[:, None] + np.square(right).sum(axis=1) - 2 * left @ right.T, 0)


def _distances_among(anchors: Floats) -> Floats:
    anchors, distances = anchors.astype(np.float64), np.empty((len(anchors), len(anchors)))
    for block in blocks(len(anchors), len(anchors)):
        distances[block] = _squared_distances(anchors[block], anchors)
    return distances


def _to_kernel(distances: Floats, gamma: float, ridge: float) -> Floats:
    """It works in place, since this matrix is the largest that training makes among many classes."""
    np.exp(np.multiply(distances, -gamma, out=distances), out=distances)
    distances[np.diag_indices(len(distances))] += ridge
    return distances


def _solve(kernel: Floats, targets: Floats) -> Floats:
    if len(kernel) <= MOST_COPIED_CLASSES:
        return np.linalg.solve(kernel, targets)
    from scipy.linalg import cho_solve

    return np.asarray(cho_solve((_cholesky_in_place(kernel), True), targets, check_finite=False))


def _diagonal_of_inverse(kernel: Floats) -> Floats:
    if len(kernel) <= MOST_COPIED_CLASSES:
        return np.linalg.inv(kernel).diagonal()
    from scipy.linalg.lapack import dtrtri

    inverse, _ = dtrtri(_cholesky_in_place(kernel), lower=True, overwrite_c=True)
    return np.asarray(np.einsum("ij,ij->j", inverse, inverse))


def _cholesky_in_place(kernel: Floats) -> Floats:
    from scipy.linalg import cholesky

    # The kernel is symmetric, and its transpose has the layout that LAPACK can overwrite.
    return np.asarray(cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False))
