"""DEM, from "Learning a Deep Embedding Model for Zero-Shot Learning" (Zhang et al., 2017).

A small network maps a prototype to the centre of its class's rows. A row takes the class of the nearest centre.
"""

from functools import partial

import torch
from torch import Tensor, nn

from zslengine.methods.neural.heads import Heads
from zslengine.methods.neural.learner import Frozen, Learner, Losses, Network
from zslengine.methods.neural.parts import Affine, adam
from zslengine.methods.neural.pipeline import train_network
from zslengine.methods.neural.setup import Setup
from zslengine.methods.neural.space import Space
from zslengine.methods.settings import DemSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.core import GZSL_HEAD
from zslengine.model.layers import Layer, LeakyRelu, UnitLength
from zslengine.model.records.discriminant import DiscriminantBuilder
from zslengine.model.records.synthesis import Synthesiser
from zslengine.monitor import Monitor

_INITIAL = 0.1


def train(settings: DemSettings, task: Task, monitor: Monitor) -> Fit:
    return train_network(settings, partial(Dem, settings), task, monitor)


class Embedding(Network):
    def __init__(self, settings: DemSettings, setup: Setup) -> None:
        super().__init__()
        feature_width, prototype_width = setup.batches.widths
        self._signed, self._cosine = setup.space.signed, settings.distance == "cosine"
        self.hidden, self.output = Affine(prototype_width, settings.hidden), Affine(settings.hidden, feature_width)
        for layer in (self.hidden, self.output):
            nn.init.trunc_normal_(layer.weight, 0, _INITIAL, -2 * _INITIAL, 2 * _INITIAL, setup.initial)
            nn.init.constant_(layer.bias, _INITIAL)

    def forward(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        centres = self.output(self.hidden(prototypes).relu_())
        return centres if self._signed else centres.relu_()

    def frozen(self, space: Space, seed: int) -> Frozen:
        ending, metric = () if self._signed else (LeakyRelu(0.0),), (UnitLength(),) if self._cosine else ()
        network: tuple[Layer, ...] = (self.hidden.frozen(), LeakyRelu(0.0), self.output.frozen(), *ending, *metric)
        return Frozen(metric, Synthesiser(space.conditioning, network, noise_width=0, spread=None, seed=seed))


class Dem(Learner):
    def __init__(self, settings: DemSettings, setup: Setup) -> None:
        super().__init__(setup)
        self._batch_size = settings.batch_size
        self.network = Embedding(settings, setup)
        self.optimizers["embedding"] = adam(self.parameters(), settings.learning_rate, momentum=0.9)
        # Adam adds this times a parameter to its gradient, which is the gradient of the paper's penalty.
        self.optimizers["embedding"].param_groups[0]["weight_decay"] = settings.weight_decay

    def iterate(self, random: torch.Generator, epoch: float) -> Losses:
        batch = self.setup.batches.draw(1, self._batch_size, random).step(0)
        error = (self.network(batch.prototypes, random) - batch.rows).square().mean()
        return self.step({"squared error": (1.0, error)}, batch, random, "embedding")

    def heads(self, frozen: Frozen, monitor: Monitor) -> Heads:
        encoder = DiscriminantBuilder(frozen.synthesiser, row_count=1, precision=None)
        records = encoder.records(frozen.synthesiser.means(self.setup.task.data.prototypes, 1))
        monitor.report(1, 1)
        return Heads((GZSL_HEAD,), records, encoder)
