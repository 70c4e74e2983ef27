"""The steps of a trunk or a generator, in NumPy. `export` gives a trunk's their ONNX form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, blocks, unit_rows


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


TrunkLayer = UnitLength | Rescale | Dense | LeakyRelu
Layer = TrunkLayer | SignedRoot


def forward(layers: Sequence[Layer], rows: Floats) -> Floats:
    for layer in layers:
        rows = layer(rows)
    return rows


def forward_in_blocks(layers: Sequence[Layer], rows: Floats) -> Floats:
    """`forward` for a whole data set: the only large array made is the result."""
    result = np.empty((len(rows), forward(layers, rows[:0]).shape[1]), np.float32)
    for block in blocks(*rows.shape):
        result[block] = forward(layers, rows[block])
    return result
