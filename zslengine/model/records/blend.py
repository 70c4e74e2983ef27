"""The record builder of `auto`. A record joins the closed form's weights with those of any networks."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, blocks
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.records.discriminant import DiscriminantBuilder
from zslengine.model.records.mahalanobis import discriminant_head, median_bias, move_discriminant
from zslengine.model.records.regression import MeanRegression

_NEAREST_SEEN = 5


@dataclass(frozen=True, eq=False)
class Precision:
    """An inverse covariance. In the basis of `axes`, it is a diagonal matrix minus a low-rank one."""

    axes: Floats
    diagonal: Floats
    correction: Floats  # the low-rank matrix's factor

    def times(self, rows: Floats) -> Floats:
        rows = rows @ self.axes
        return (rows * self.diagonal - rows @ self.correction.T @ self.correction) @ self.axes.T

    def matrix(self) -> Floats:
        factor = self.correction @ self.axes.T
        return (self.axes * self.diagonal) @ self.axes.T - factor.T @ factor

    def expected_square(self, variances: Floats) -> float:
        """Return the mean squared Mahalanobis length of noise with these variances along the axes."""
        return float(variances @ (self.diagonal - np.square(self.correction).sum(axis=0)))


@dataclass(frozen=True, eq=False)
class MeanPredictor:
    """Predicts a class's mean, relative to the centre of the seen classes, and its weights in a discriminant."""

    regressions: tuple[MeanRegression, ...]  # their results are averaged
    precision: Precision
    # A regression shortens the means of unusual classes. Equalisation pulls every length towards the typical one.
    typical_square: float
    length_equalisation: float
    # A hub is a class that scores high on seen classes' means. It would take other unseen classes' rows too.
    seen_means: Floats
    hubness_penalty: float

    def means(self, prototypes: Floats) -> Floats:
        return np.mean([regression.predict(prototypes) for regression in self.regressions], axis=0)

    def head(self, prototypes: Floats) -> Floats:
        means = self.means(prototypes)
        weights = self.precision.times(means)
        squares = np.maximum((weights * means).sum(axis=1, keepdims=True), 1e-3 * self.typical_square + 1e-12)
        stretch = (self.typical_square / squares) ** (self.length_equalisation / 2)
        head = discriminant_head(stretch * means, stretch * weights)
        for block in blocks(len(head) if self.hubness_penalty else 0, len(self.seen_means)):
            nearest = np.sort(linear_scores(self.seen_means, head[block]), axis=0)[-_NEAREST_SEEN:]
            head[block, -1] -= self.hubness_penalty * nearest.mean(axis=0)
        return head


@dataclass(frozen=True, eq=False)
class BlendBuilder:
    predictor: MeanPredictor
    networks: tuple[DiscriminantBuilder, ...]
    weights: tuple[float, ...]  # the predictor's, and then each network's
    precision: Precision  # for means that were measured from rows
    scatter: float  # the mean squared Mahalanobis distance from a row to its class's mean
    # Of a measured class's record, before logistic regression changed it. Release 0.3.0 changed none, and has None.
    typical_bias: float | None = None

    def build(self, prototypes: Floats, known: Classes | None = None) -> Floats:
        parts = [self.predictor.head(prototypes), *(network.build(prototypes)[:, 0] for network in self.networks)]
        parts = [weight * part for weight, part in zip(self.weights, parts, strict=True)]
        return np.column_stack([*(part[:, :-1] for part in parts), sum(part[:, -1] for part in parts)])[:, None]

    def move_record(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        width, weighted = len(self.precision.axes), np.zeros_like(rows)
        weighted[:, :width] = self.precision.times(rows[:, :width])
        typical_bias = median_bias(known) if self.typical_bias is None else self.typical_bias
        return move_discriminant(record, rows, weighted, share, typical_bias)

    def measured_head(self, means: Floats, counts: Floats, width: int) -> Floats:
        """Return a head of `width` columns, for means that were measured from `counts` rows each."""
        head = discriminant_head(means, self.precision.times(means))
        head[:, -1] += self.scatter / (2 * counts)  # the noise in a mean of few rows must not count against its class
        return np.insert(head, [-1] * (width - head.shape[1]), 0, axis=1)
