"""The layers of a trunk or a generator, in NumPy. `export` has the ONNX form of a trunk's layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from zslengine.arrays import Floats, blocks, unit_rows

Scaling = Literal["unit", "root", "standard"]
_DEVIATION_FLOOR = 0.3  # this share of the mean deviation keeps a nearly constant column from being blown up


@dataclass(frozen=True, eq=False)
class UnitLength:
    def __call__(self, rows: Floats) -> Floats:
        return unit_rows(rows)


@dataclass(frozen=True, eq=False)
class SignedRoot:
    def __call__(self, rows: Floats) -> Floats:
        return np.copysign(np.sqrt(np.abs(rows)), rows)


@dataclass(frozen=True, eq=False)
class Rescale:
    shift: Floats
    scale: Floats

    def __call__(self, rows: Floats) -> Floats:
        return (rows - self.shift) * self.scale


@dataclass(frozen=True, eq=False)
class Dense:
    weight: Floats  # outputs x inputs
    bias: Floats

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.weight.T + self.bias


@dataclass(frozen=True, eq=False)
class LeakyRelu:
    slope: float

    def __call__(self, rows: Floats) -> Floats:
        return np.maximum(rows, self.slope * rows)


@dataclass(frozen=True, eq=False)
class Concat:
    """Puts two branches' results side by side. An empty branch passes the rows on unchanged."""

    left: tuple["TrunkLayer", ...]
    right: tuple["TrunkLayer", ...]

    def __call__(self, rows: Floats) -> Floats:
        return np.hstack([forward(self.left, rows), forward(self.right, rows)])


@dataclass(frozen=True, eq=False)
class Residual:
    branch: tuple["Layer", ...]

    def __call__(self, rows: Floats) -> Floats:
        return rows + forward(self.branch, rows)


@dataclass(frozen=True, eq=False)
class Sigmoid:
    def __call__(self, rows: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(0.5 * rows)  # this form cannot overflow


@dataclass(frozen=True, eq=False)
class Sample:
    """Splits a row into noise, mean and log-variance, and returns mean + noise * variance ** power."""

    noise_width: int
    power: float

    def __call__(self, rows: Floats) -> Floats:
        mean, log_variance = np.hsplit(rows[:, self.noise_width :], 2)
        return mean + rows[:, : self.noise_width] * np.exp(self.power * np.minimum(log_variance, 30))


TrunkLayer = UnitLength | SignedRoot | Rescale | Dense | LeakyRelu | Concat
Layer = TrunkLayer | Residual | Sigmoid | Sample


def forward(layers: Sequence[Layer], rows: Floats) -> Floats:
    for layer in layers:
        rows = layer(rows)
    return rows


def forward_in_blocks(layers: Sequence[Layer], rows: Floats) -> Floats:
    """Run `forward` on a whole data set, making no large array but the result."""
    if not layers:
        return rows
    result = np.empty((len(rows), forward(layers, rows[:0]).shape[1]), np.float32)
    for block in blocks(*rows.shape):
        result[block] = forward(layers, rows[block])
    return result


def centring(centre: Floats) -> Rescale:
    return Rescale(centre, np.ones_like(centre))


def to_length(length: float, width: int) -> tuple[UnitLength, Rescale]:
    return UnitLength(), Rescale(np.zeros(width, np.float32), np.full(width, length, np.float32))


def fit_scaling(scaling: Scaling, prototypes: Floats) -> tuple[Layer, ...]:
    """Scale prototypes, ending in unit length. `root` suits attribute scores, and `standard` suits embeddings."""
    if scaling == "root":
        return SignedRoot(), UnitLength()
    directions = forward([UnitLength()], prototypes)
    if scaling == "unit" or len(prototypes) < 2 or (deviations := directions.std(axis=0)).mean() < 1e-6:
        return (UnitLength(),)
    scale = (deviations + _DEVIATION_FLOOR * deviations.mean()) ** -0.5
    return UnitLength(), Rescale(directions.mean(axis=0), scale), UnitLength()
