"""A task's data, in the space where a network works."""

from dataclasses import dataclass

import numpy as np
import torch

from zslengine.arrays import Floats, Indexes
from zslengine.methods.neural.batches import Batches
from zslengine.methods.neural.space import Space
from zslengine.methods.settings import NetworkSettings
from zslengine.methods.task import Task
from zslengine.model.layers import forward, forward_in_blocks
from zslengine.monitor import Monitor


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
    batches = Batches(rows, labels, prototypes, data.seen, task.mixed_rows, noise, task.device)
    return Setup(task, space, rows, labels, batches, torch.Generator().manual_seed(task.seed), monitor)
