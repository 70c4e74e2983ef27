"""The spaces that a generator works in: what it is given for a prototype, and what it makes for a row."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, unit_rows
from zslengine.data import TrainingData
from zslengine.layers import Dense, Layer, Rescale, TrunkLayer, UnitLength
from zslengine.settings import GanSettings
from zslengine.spread import measure_spread

_WHITENED_PROTOTYPE_LENGTH = 2.0
_TIE_BREAK = 1e-3
_NO_RANGE = 1e-12


@dataclass(frozen=True)
class Space:
    trunk: tuple[TrunkLayer, ...]
    conditioning: tuple[Layer, ...]
    signed: bool
    prototype_length: float


def fit_space(settings: GanSettings, data: TrainingData) -> Space:
    if settings.space == "min-max":
        return Space((_min_max(data.features),), (UnitLength(),), signed=False, prototype_length=1.0)
    centring, projection = _whitening(settings, data)
    # On a sphere, a generator that errs only in a class's length does no harm.
    trunk = (UnitLength(), centring, projection, *_to_length(len(projection.bias) ** 0.5, len(projection.bias)))
    conditioning = _centring(data.prototypes[data.seen], settings.prototype_directions)
    return Space(trunk, conditioning, signed=True, prototype_length=_WHITENED_PROTOTYPE_LENGTH)


def _min_max(features: Floats) -> Rescale:
    """This is also what lets a generator that ends in ReLU make signed features."""
    low = features.min(axis=0)
    extent = features.max(axis=0) - low
    return Rescale(low, np.reciprocal(np.where(extent > _NO_RANGE, extent, 1)))


def _whitening(settings: GanSettings, data: TrainingData) -> tuple[Rescale, Dense]:
    """Whiten within classes, and keep the directions in which their means differ most."""
    spread = measure_spread(data.features, data.labels)
    variances = spread.shrunk_variances(settings.shrinkage)
    whiten = spread.axes / np.sqrt(variances)
    origin = spread.means.mean(axis=0)
    means = ((spread.means - origin) @ whiten).astype(np.float64)
    # Few classes span few directions; the rest are then those in which rows vary.
    scatter = means.T @ means / len(means) + _TIE_BREAK * np.diag(spread.variances / variances)
    weight = (whiten @ np.linalg.eigh(scatter)[1][:, ::-1][:, : settings.directions]).T
    return Rescale(origin, np.ones_like(origin)), _dense(weight, np.zeros(len(weight)))


def _centring(prototypes: Floats, most_directions: int) -> tuple[Layer, ...]:
    """A generator learns nothing outside the span of the seen prototypes, so that part is dropped."""
    directions = unit_rows(prototypes.astype(np.float64))
    centre = directions.mean(axis=0)
    axes = np.linalg.svd(directions - centre, full_matrices=False)[2][
        : min(most_directions, max(len(prototypes) - 1, 1))
    ]
    return UnitLength(), _dense(axes, -axes @ centre), *_to_length(_WHITENED_PROTOTYPE_LENGTH, len(axes))


def _to_length(length: float, width: int) -> tuple[UnitLength, Rescale]:
    return UnitLength(), Rescale(np.zeros(width, np.float32), np.full(width, length, np.float32))


def _dense(weight: Floats, bias: Floats) -> Dense:
    return Dense(np.ascontiguousarray(weight, np.float32), bias.astype(np.float32))
