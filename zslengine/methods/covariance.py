"""Class means, the pooled within-class covariance, and the whitening that they give."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zslengine.arrays import Floats, Indexes, blocks, random_stream
from zslengine.data import TrainingData
from zslengine.evaluation.folds import rows_by_class
from zslengine.model.layers import Dense, TrunkLayer, UnitLength, centring, forward, forward_in_blocks, to_length

_NO_VARIANCE = 1e-10
_TIE_BREAK = 1e-3
_MOST_POOL_ROWS, _POOL_ROWS_A_DIRECTION = 20_000, 10


@dataclass(frozen=True)
class ClassStatistics:
    """Each class's mean, and the pooled covariance in its eigenbasis."""

    means: Floats  # in the order of the sorted labels
    axes: Floats  # the covariance's eigenvectors, as columns
    variances: Floats  # along each axis
    counts: Floats  # of each class's rows

    @cached_property
    def centre(self) -> Floats:
        return self.means.mean(axis=0)

    @cached_property
    def centred_means(self) -> Floats:
        return self.means - self.centre

    @cached_property
    def means_along_axes(self) -> Floats:
        return self.centred_means @ self.axes

    def shrunk_variances(self, shrinkage: float) -> Floats:
        return (1 - shrinkage) * self.variances + shrinkage * self.variances.mean()


def measure_classes(
    features: Floats, labels: Indexes, rows: Indexes | None = None, layers: Sequence[TrunkLayer] = (UnitLength(),)
) -> ClassStatistics:
    """Measure the layers' output for `rows`, or for all rows. No copy of the data is made."""
    rows = np.arange(len(features)) if rows is None else rows
    width, by_class = features.shape[1], rows_by_class(labels[rows])
    means = np.zeros((len(by_class), width), np.float32)
    for mean, members in zip(means, by_class.values(), strict=True):
        for block in blocks(len(members), width):
            mean += forward(layers, features[rows[members[block]]]).sum(axis=0, dtype=np.float64) / len(members)

    positions = np.searchsorted(list(by_class), labels[rows])
    # Each block is at least as tall as it is wide, so that the time goes into products and not into additions.
    parts = np.array_split(np.arange(len(rows)), len(rows) // max(width, 2048) + 1)
    scatter = _scatter((forward(layers, features[rows[part]]) - means[positions[part]] for part in parts), width)
    variances, axes = np.linalg.eigh(scatter / max(len(rows) - len(means), 1))
    if variances.sum() < _NO_VARIANCE:  # with one row a class, or none, all directions count the same
        variances = np.full(width, 0.1 / width)
    counts = np.array([len(members) for members in by_class.values()], np.float32)
    return ClassStatistics(means, axes.astype(np.float32), np.maximum(variances, 0).astype(np.float32), counts)


def class_means(rows: Floats, labels: Indexes) -> Floats:
    """In the order of the sorted labels."""
    return np.stack([rows[members].mean(axis=0) for members in rows_by_class(labels).values()])


def means_and_precision(rows: Floats, labels: Indexes, shrinkage: float) -> tuple[Floats, Floats]:
    """Return the means in the order of the sorted labels, and the inverse of the shrunk pooled covariance."""
    by_class, width = rows_by_class(labels).values(), rows.shape[1]
    means = class_means(rows, labels)
    residuals = (rows[members] - mean for mean, members in zip(means, by_class, strict=True))
    covariance = _scatter(residuals, width, divisor=len(rows))
    floor = shrinkage * covariance.trace() / width if covariance.trace() > 1e-6 else 1.0
    return means, np.linalg.inv((1 - shrinkage) * covariance + floor * np.eye(width)).astype(np.float32)


def _scatter(residuals: Iterable[Floats], width: int, divisor: int = 1) -> Floats:
    """Sum the residuals' outer products, block by block. A GAN amplifies any change in how this sum is rounded."""
    return sum((block.T @ block / divisor for block in residuals), np.zeros((width, width)))


def whitening(
    data: TrainingData, shrinkage: float = 0.5, directions: int = 192, from_pool: bool = False
) -> tuple[TrunkLayer, ...]:
    """Whiten within classes, and keep the directions in which their means differ most. The defaults suit any base.

    The unseen classes also differ in other directions, which `from_pool` adds: up to one for each of them.
    Rows end on a sphere, so it does no harm if a network gets only the length of a class's mean wrong.
    """
    if len(data.features) == 0:
        return (UnitLength(),)
    statistics = measure_classes(data.features, data.labels)
    variances = statistics.shrunk_variances(shrinkage)
    whiten = statistics.axes / np.sqrt(variances)
    means = (statistics.centred_means @ whiten).astype(np.float64)
    # A few classes span only a few directions. The rest are then those in which rows vary most.
    scatter = means.T @ means / len(means) + _TIE_BREAK * np.diag(statistics.variances / variances)
    kept, rest = np.hsplit(np.linalg.eigh(scatter)[1][:, ::-1], [directions])
    kept = whiten @ kept
    if from_pool and data.pool is not None:
        rows = forward_in_blocks([UnitLength()], data.pool[:: math.ceil(len(data.pool) / _MOST_POOL_ROWS)])
        count = min(int((~data.seen).sum()), directions, len(rows) // _POOL_ROWS_A_DIRECTION)
        kept = np.hstack([kept, main_directions(rows - rows.mean(axis=0), whiten @ rest.astype(np.float32), count)])
    weight = np.ascontiguousarray(kept.T, np.float32)
    projection = Dense(weight, np.zeros(len(weight), np.float32))
    return UnitLength(), centring(statistics.centre), projection, *to_length(len(weight) ** 0.5, len(weight))


def main_directions(rows: Floats, whiten: Floats, count: int) -> Floats:
    """Return a projection that whitens rows and keeps their first principal axes, as subspace iteration finds them."""
    if count >= whiten.shape[1]:
        return whiten
    directions = random_stream(0, "directions").standard_normal((whiten.shape[1], count), np.float32)
    for _ in range(3):
        directions = np.linalg.qr(whiten.T @ (rows.T @ (rows @ (whiten @ directions))))[0]
    return whiten @ directions
