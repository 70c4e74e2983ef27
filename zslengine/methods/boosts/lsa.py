"""LSA, from "Learning Semantic Ambiguities for Zero-Shot Learning" (Hanouti and Le Borgne, 2022),
https://arxiv.org/abs/2201.01823

Generate rows from mixtures of two classes' prototypes, and have a classifier find the same mixture of their labels.
The generator so learns what lies between classes, the unseen ones included. No real row is mixed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zslengine.arrays import random_stream
from zslengine.methods.neural.batches import Batch, mixed_cross_entropy
from zslengine.methods.neural.learner import ExtraLoss
from zslengine.methods.neural.parts import Affine, draw, initialise_by_fan_in, leaky
from zslengine.methods.neural.setup import Setup
from zslengine.methods.settings import LsaSettings
from zslengine.methods.task import Fit, Task, Trainer
from zslengine.monitor import Monitor

_DRAWN_SHARES = 1 << 16


def train(settings: LsaSettings, inner: Trainer, task: Task, monitor: Monitor) -> Fit:
    return inner(replace(task, extra_losses={**task.extra_losses, "ambiguity": partial(Ambiguity, settings)}), monitor)


class Ambiguity(ExtraLoss):
    def __init__(self, settings: LsaSettings, setup: Setup, row_width: int) -> None:
        super().__init__()
        task, seen = setup.task, setup.task.data.seen
        self.weight, self._batches = settings.weight, setup.batches
        # Classes are drawn uniformly, because only test labels could tell how common each unseen class is.
        others = seen if settings.seen_only or seen.all() else ~seen
        self._others = torch.as_tensor(np.flatnonzero(others), device=task.device)
        # torch cannot draw from a Beta with a given random generator, so the draws are made here, once.
        shape, random = settings.concentration, random_stream(task.seed, "lsa")
        shares = [settings.mix] if shape is None else random.beta(shape, shape, _DRAWN_SHARES)
        self._shares = torch.tensor(shares, dtype=torch.float32, device=task.device)
        self.hidden, self.output = Affine(row_width, settings.hidden), Affine(settings.hidden, len(seen))
        initialise_by_fan_in((self.hidden, self.output), setup.initial)
        self.optimizer = torch.optim.SGD(self.parameters(), settings.rate, momentum=0.9, weight_decay=1e-4)

    def forward(self, generate: Callable[[Tensor], Tensor], batch: Batch, random: torch.Generator) -> Tensor:
        labels = torch.cat([batch.labels[:, 0], draw(self._others, (len(batch.labels),), random)])
        partners = labels[torch.rand(len(labels), generator=random, device=random.device).argsort()]
        pairs, share = torch.stack([labels, partners], dim=1), draw(self._shares, (len(labels), 1), random)
        rows = generate(self._batches.mixed_prototypes(pairs, share))
        return mixed_cross_entropy(self.output(leaky(self.hidden(rows))), pairs, share)
