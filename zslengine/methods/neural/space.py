"""The spaces that a network works in: what it is given for a prototype, and what it makes for a row."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats
from zslengine.data import TrainingData
from zslengine.methods.covariance import whitening
from zslengine.methods.settings import NetworkSettings
from zslengine.model.layers import Dense, Layer, Rescale, TrunkLayer, UnitLength, forward, to_length
from zslengine.model.scaling import fit_scaling

_WHITENED_PROTOTYPE_LENGTH = 2.0
_NO_RANGE = 1e-12


@dataclass(frozen=True)
class Space:
    trunk: tuple[TrunkLayer, ...]
    conditioning: tuple[Layer, ...]
    signed: bool
    prototype_length: float = 1.0


def fit_space(settings: NetworkSettings, data: TrainingData) -> Space:
    if settings.space == "whitened":
        trunk = whitening(data, settings.shrinkage, settings.directions)
        return Space(trunk, _centring(settings, data.prototypes[data.seen]), True, _WHITENED_PROTOTYPE_LENGTH)
    if settings.space == "raw":
        return Space((_min_max(data.features),) if data.features.min() < 0 else (), (), signed=False)
    return Space((_min_max(data.features),), (UnitLength(),), signed=False)


def _min_max(features: Floats) -> Rescale:
    """This is also what lets a network that ends in ReLU make signed features."""
    low = features.min(axis=0)
    extent = features.max(axis=0) - low
    return Rescale(low, np.reciprocal(np.where(extent > _NO_RANGE, extent, 1)))


def _centring(settings: NetworkSettings, prototypes: Floats) -> tuple[Layer, ...]:
    """A network learns nothing outside the span of the seen prototypes, so that part is dropped."""
    scaling = fit_scaling(settings.prototype_scaling, prototypes)
    directions = forward(scaling, prototypes).astype(np.float64)
    centre, count = directions.mean(axis=0), min(settings.prototype_directions, max(len(prototypes) - 1, 1))
    axes = np.linalg.svd(directions - centre, full_matrices=False)[2][:count]
    projection = Dense(axes.astype(np.float32), (-axes @ centre).astype(np.float32))
    return *scaling, projection, *to_length(_WHITENED_PROTOTYPE_LENGTH, len(axes))
