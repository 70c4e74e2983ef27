"""Chooses the space in which a network works, and puts a task's rows and prototypes into it."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from zslengine.arrays import Floats, Indexes
from zslengine.data import TrainingData
from zslengine.methods.covariance import whitening
from zslengine.methods.neural.batches import Batches
from zslengine.methods.settings import GeneratorSettings, NetworkSettings
from zslengine.methods.task import Task
from zslengine.model.layers import (
    Dense,
    Layer,
    Rescale,
    TrunkLayer,
    UnitLength,
    centring,
    fit_scaling,
    forward,
    forward_in_blocks,
    to_length,
)
from zslengine.monitor import Monitor

_CENTRED_PROTOTYPE_LENGTH = 2.0
_NO_RANGE = 1e-12


@dataclass(frozen=True)
class Space:
    trunk: tuple[TrunkLayer, ...]  # applied to rows
    conditioning: tuple[Layer, ...]  # applied to prototypes
    signed: bool  # whether rows can be negative
    prototype_length: float = 1.0


@dataclass(frozen=True)
class Setup:
    task: Task
    space: Space
    rows: Floats  # the labelled ones, then the pseudo-labelled
    labels: Indexes
    batches: Batches
    initial: torch.Generator  # draws the first weights, on the CPU whatever the device
    monitor: Monitor  # for work that comes before the first epoch


def prepare(settings: NetworkSettings, task: Task, space: Space, monitor: Monitor) -> Setup:
    data, pseudo = task.data, task.pseudo_labels
    rows, labels = forward_in_blocks(space.trunk, data.features), data.labels
    if pseudo is not None:
        assert data.pool is not None
        rows = np.concatenate([rows, forward_in_blocks(space.trunk, data.pool)[pseudo.rows]])
        labels = np.concatenate([labels, pseudo.labels])
    prototypes = forward(space.conditioning, data.prototypes)
    noise = settings.prototype_noise * float(np.linalg.norm(prototypes, axis=1).mean())
    batches = Batches(task, rows, labels, prototypes, noise, space.signed)
    return Setup(task, space, rows, labels, batches, torch.Generator().manual_seed(task.seed), monitor)


def steps_an_epoch(settings: NetworkSettings, setup: Setup) -> int:
    return settings.iterations or settings.passes * math.ceil(len(setup.batches) / settings.batch_size)


def fit_space(settings: NetworkSettings, data: TrainingData) -> Space:
    if settings.space == "whitened":
        trunk = whitening(data, settings.shrinkage, settings.directions, settings.pool_directions)
        return Space(trunk, _project_prototypes(settings, data.prototypes[data.seen]), True, _CENTRED_PROTOTYPE_LENGTH)
    if settings.space == "raw":
        return Space((_min_max(data.features),) if data.features.min() < 0 else (), (), signed=False)
    if isinstance(settings, GeneratorSettings) and settings.centre_prototypes:
        conditioning = _centre_prototypes(settings, data.prototypes[data.seen])
        return Space((_min_max(data.features),), conditioning, False, _CENTRED_PROTOTYPE_LENGTH)
    return Space((_min_max(data.features),), (UnitLength(),), signed=False)


def _min_max(features: Floats) -> Rescale:
    """Scale each column to [0, 1]. A network that ends in ReLU can then model features that were signed."""
    low = features.min(axis=0)
    extent = features.max(axis=0) - low
    return Rescale(low, np.reciprocal(np.where(extent > _NO_RANGE, extent, 1)))


def _centre_prototypes(settings: NetworkSettings, prototypes: Floats) -> tuple[Layer, ...]:
    """What all prototypes share tells a network nothing, and next to its noise it is slow to notice the small rest."""
    scaling = fit_scaling(settings.prototype_scaling, prototypes)
    centre = forward(scaling, prototypes).mean(axis=0)
    return *scaling, centring(centre), *to_length(_CENTRED_PROTOTYPE_LENGTH, len(centre))


def _project_prototypes(settings: NetworkSettings, prototypes: Floats) -> tuple[Layer, ...]:
    """A network learns nothing outside the span of the seen prototypes, so that part is dropped."""
    scaling = fit_scaling(settings.prototype_scaling, prototypes)
    directions = forward(scaling, prototypes).astype(np.float64)
    centre, count = directions.mean(axis=0), min(settings.prototype_directions, max(len(prototypes) - 1, 1))
    axes = np.linalg.svd(directions - centre, full_matrices=False)[2][:count]
    projection = Dense(axes.astype(np.float32), (-axes @ centre).astype(np.float32))
    return *scaling, projection, *to_length(_CENTRED_PROTOTYPE_LENGTH, len(axes))
