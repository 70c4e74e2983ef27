"""`auto`'s class encoder: a predicted mean's discriminant, side by side with any networks' records."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.records.discriminant import DiscriminantBuilder
from zslengine.model.records.examples import moved_discriminant
from zslengine.model.records.regression import MeanRegression, discriminant_rows

_NEAREST_SEEN = 5


@dataclass(frozen=True, eq=False)
class Precision:
    """Along the axes, a diagonal matrix less a low-rank one. All of a model's share their axes."""

    axes: Floats
    diagonal: Floats
    correction: Floats  # the low-rank matrix's factor

    def times(self, rows: Floats) -> Floats:
        rows = rows @ self.axes
        return (rows * self.diagonal - rows @ self.correction.T @ self.correction) @ self.axes.T

    def scaled(self, factor: float) -> "Precision":
        return Precision(self.axes, factor * self.diagonal, factor**0.5 * self.correction)

    def expected_square(self, variances: Floats) -> float:
        """The mean squared Mahalanobis length of noise with these variances along the axes."""
        return float(variances @ (self.diagonal - np.square(self.correction).sum(axis=0)))


@dataclass(frozen=True, eq=False)
class Prediction:
    """From a prototype to a head's row, by way of a class's mean, which is measured from the seen classes' centre."""

    regressions: tuple[MeanRegression, ...]  # their results are averaged
    precision: Precision
    # A regression shortens the means of unusual classes. `evening` pulls every length towards the typical one.
    typical_square: float
    evening: float
    # A class that scores high on seen classes' means would also take other unseen classes' rows.
    seen_means: Floats
    crowding: float

    def means(self, prototypes: Floats) -> Floats:
        return np.mean([regression.predict(prototypes) for regression in self.regressions], axis=0)

    def rows(self, prototypes: Floats) -> Floats:
        means = self.means(prototypes)
        weights = self.precision.times(means)
        squares = np.maximum((weights * means).sum(axis=1, keepdims=True), 1e-3 * self.typical_square + 1e-12)
        stretch = (self.typical_square / squares) ** (self.evening / 2)
        rows = discriminant_rows(stretch * means, stretch * weights)
        if self.crowding:
            crowd = np.sort(linear_scores(self.seen_means, rows), axis=0)[-_NEAREST_SEEN:]
            rows[:, -1] -= self.crowding * crowd.mean(axis=0)
        return rows


@dataclass(frozen=True, eq=False)
class BlendBuilder:
    prediction: Prediction
    networks: tuple[DiscriminantBuilder, ...]
    weights: tuple[float, ...]  # the prediction's, and then each network's
    # For a mean that was measured from rows.
    precision: Precision
    scatter: float  # the mean squared Mahalanobis distance from a row to its class's mean

    def build(self, prototypes: Floats, known: Classes) -> Floats:
        parts = [self.prediction.rows(prototypes), *(own.build(prototypes, known)[:, 0] for own in self.networks)]
        parts = [weight * part for weight, part in zip(self.weights, parts, strict=True)]
        return np.column_stack([*(part[:, :-1] for part in parts), sum(part[:, -1] for part in parts)])[:, None]

    def move_record(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        width, pulls = len(self.precision.axes), np.zeros_like(rows)
        pulls[:, :width] = self.precision.times(rows[:, :width])
        return moved_discriminant(record, rows, pulls, share, known)

    def measured(self, means: Floats, counts: Floats, width: int) -> Floats:
        """Head rows of `width` values, for means of `counts` rows each."""
        rows = discriminant_rows(means, self.precision.times(means))
        rows[:, -1] += self.scatter / (2 * counts)  # or the noise in a mean of few rows would count against its class
        return np.insert(rows, [-1] * (width - rows.shape[1]), 0, axis=1)
