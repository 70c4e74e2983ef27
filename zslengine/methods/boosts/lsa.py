"""LSA, from "Learning Semantic Ambiguities for Zero-Shot Learning" (Hanouti and Le Borgne, 2022),
https://arxiv.org/abs/2201.01823

Generate rows from mixtures of two classes' prototypes, and have a classifier find the same mixture of their labels.
The generator so learns what lies between classes, the unseen ones included. No real row is mixed.
Our variant needs no classifier: the rows must have the mean that a regression expects of the mixed prototype.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zslengine.arrays import Indexes, random_stream
from zslengine.methods.neural.batches import Batch, mixed_cross_entropy
from zslengine.methods.neural.learner import ExtraLoss
from zslengine.methods.neural.parts import Affine, draw, initialise_by_fan_in, leaky
from zslengine.methods.neural.setup import Setup
from zslengine.methods.settings import LsaSettings
from zslengine.methods.task import Fit, Task, Trainer
from zslengine.model.layers import forward
from zslengine.monitor import Monitor

_DRAWN_SHARES = 1 << 16
_MIXTURES, _CONCENTRATION = 4096, 0.5
_MEAN_WEIGHT = 5.0  # so that `lsa.weight` suits both targets at 1


def train(settings: LsaSettings, inner: Trainer, task: Task, monitor: Monitor) -> Fit:
    loss = partial(Ambiguity if settings.target == "labels" else MixtureMeans, settings)
    return inner(replace(task, extra_losses={**task.extra_losses, "ambiguity": loss}), monitor)


def _added_classes(settings: LsaSettings, task: Task) -> Indexes:
    """These are drawn uniformly, because only test labels could tell how common each unseen class is."""
    seen = task.data.seen
    return np.flatnonzero(seen if settings.seen_only or seen.all() else ~seen)


class Ambiguity(ExtraLoss):
    def __init__(self, settings: LsaSettings, setup: Setup, row_width: int) -> None:
        super().__init__()
        task, seen = setup.task, setup.task.data.seen
        self.weight, self._batches = settings.weight, setup.batches
        self._others = torch.as_tensor(_added_classes(settings, task), device=task.device)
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
        return mixed_cross_entropy(self.output(leaky(self.hidden(rows))), pairs, share).mean()


class MixtureMeans(ExtraLoss):
    def __init__(self, settings: LsaSettings, setup: Setup, row_width: int) -> None:
        super().__init__()
        task, data, random = setup.task, setup.task.data, random_stream(setup.task.seed, "lsa")
        means, regression = setup.batches.regression_of_means()
        classes = random.choice(_added_classes(settings, task), _MIXTURES)
        partners = random.choice(np.flatnonzero(data.seen | (not settings.seen_only)), _MIXTURES)
        shares = random.beta(_CONCENTRATION, _CONCENTRATION, (_MIXTURES, 1)).astype(np.float32)
        shares = np.maximum(shares, 1 - shares)
        mixtures = shares * data.prototypes[classes] + (1 - shares) * data.prototypes[partners]
        self._prototypes = torch.as_tensor(forward(setup.space.conditioning, mixtures), device=task.device)
        self._means = torch.as_tensor(regression.predict(mixtures), device=task.device)
        self._deviation = max(float(np.sqrt(means.var(axis=0).sum())), 1e-3)
        self.weight, self._batches = _MEAN_WEIGHT * settings.weight, setup.batches

    def forward(self, generate: Callable[[Tensor], Tensor], batch: Batch, random: torch.Generator) -> Tensor:
        """Two rows' errors multiply to the squared error of their mean. One row's square would punish variety too."""
        picks = torch.randint(_MIXTURES, (len(batch.labels),), generator=random, device=random.device)
        prototypes = self._batches.with_noise(self._prototypes[picks], random)
        first, second = generate(prototypes.repeat(2, 1)).unflatten(0, (2, -1)) - self._means[picks]
        return (first * second).sum(dim=1).mean() / (2 * self._deviation)
