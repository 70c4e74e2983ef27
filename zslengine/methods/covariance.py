"""Class means and the pooled within-class covariance of unit-length rows, and the whitening that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zslengine.arrays import Floats, Indexes, blocks
from zslengine.data import TrainingData
from zslengine.evaluation.folds import rows_by_class
from zslengine.model.layers import Dense, Rescale, TrunkLayer, UnitLength, forward, to_length

_NO_VARIANCE = 1e-10
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class Spread:
    means: Floats  # in the order of the sorted labels
    axes: Floats  # the covariance's eigenvectors, as columns
    variances: Floats  # along each axis
    counts: Floats  # of each class's rows

    @cached_property
    def centre(self) -> Floats:
        return self.means.mean(axis=0)

    @cached_property
    def means_along_axes(self) -> Floats:
        return (self.means - self.centre) @ self.axes

    def shrunk_variances(self, shrinkage: float) -> Floats:
        return (1 - shrinkage) * self.variances + shrinkage * self.variances.mean()


def measure_spread(
    features: Floats, labels: Indexes, rows: Indexes | None = None, layers: Sequence[TrunkLayer] = (UnitLength(),)
) -> Spread:
    """Measure on `rows`, or on all, after the layers. No copy of the data is made."""
    rows = np.arange(len(features)) if rows is None else rows
    width = features.shape[1]
    members = rows_by_class(labels[rows])
    means = np.zeros((len(members), width), np.float32)
    for mean, own in zip(means, members.values(), strict=True):
        for block in blocks(len(own), width):
            mean += forward(layers, features[rows[own[block]]]).sum(axis=0, dtype=np.float64) / len(own)

    positions = np.searchsorted(list(members), labels[rows])
    scatter = np.zeros((width, width))
    # Blocks as tall as they are wide, so that the products outweigh the additions.
    for part in np.array_split(np.arange(len(rows)), len(rows) // max(width, 2048) + 1):
        residuals = forward(layers, features[rows[part]]) - means[positions[part]]
        scatter += residuals.T @ residuals
    variances, axes = np.linalg.eigh(scatter / max(len(rows) - len(means), 1))
    if variances.sum() < _NO_VARIANCE:  # one row a class, or none: any direction is as telling as another
        variances = np.full(width, 0.1 / width)
    counts = np.array([len(own) for own in members.values()], np.float32)
    return Spread(means, axes.astype(np.float32), np.maximum(variances, 0).astype(np.float32), counts)


def whitening(data: TrainingData, shrinkage: float, directions: int) -> tuple[TrunkLayer, ...]:
    """Whiten within classes, and keep the directions in which their means differ most.

    Rows end on a sphere, where a network that errs only in a class's length does no harm.
    """
    if len(data.features) == 0:
        return (UnitLength(),)
    spread = measure_spread(data.features, data.labels)
    variances = spread.shrunk_variances(shrinkage)
    whiten = spread.axes / np.sqrt(variances)
    origin = spread.centre
    means = ((spread.means - origin) @ whiten).astype(np.float64)
    # Few classes span few directions; the rest are then those in which rows vary.
    scatter = means.T @ means / len(means) + _TIE_BREAK * np.diag(spread.variances / variances)
    weight = np.ascontiguousarray((whiten @ np.linalg.eigh(scatter)[1][:, ::-1][:, :directions]).T, np.float32)
    projection = Dense(weight, np.zeros(len(weight), np.float32))
    return UnitLength(), Rescale(origin, np.ones_like(origin)), projection, *to_length(len(weight) ** 0.5, len(weight))


def broad_whitening(data: TrainingData) -> tuple[TrunkLayer, ...]:
    """A space in which to compare rows whatever the base."""
    return whitening(data, shrinkage=0.5, directions=192)
