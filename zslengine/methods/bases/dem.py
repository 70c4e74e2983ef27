"""DEM, from "Learning a Deep Embedding Model for Zero-Shot Learning" (Zhang et al., 2017),
https://arxiv.org/abs/1611.05088

A small network maps a prototype to the centre of its class's rows. A row takes the class of the nearest centre.
Comparing in the features' space, and not in the prototypes', keeps a few classes from being nearest to most rows.
"""

import torch
from torch import Tensor, nn

from zslengine.methods.neural.heads import Heads
from zslengine.methods.neural.learner import FrozenNetwork, Learner, Losses, Network
from zslengine.methods.neural.parts import Affine, adam
from zslengine.methods.neural.pipeline import train_network
from zslengine.methods.neural.setup import Setup, Space
from zslengine.methods.settings import DemSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.core import GZSL_HEAD
from zslengine.model.layers import Layer, LeakyRelu, UnitLength
from zslengine.model.records.discriminant import DiscriminantBuilder
from zslengine.model.records.synthesis import Synthesiser
from zslengine.monitor import Monitor

_INIT_SCALE = 0.1


def train(settings: DemSettings, task: Task, monitor: Monitor) -> Fit:
    return train_network(settings, Dem, task, monitor)


class Embedding(Network):
    def __init__(self, settings: DemSettings, setup: Setup) -> None:
        super().__init__()
        feature_width, prototype_width = setup.batches.widths
        self._signed, self._cosine = setup.space.signed, settings.distance == "cosine"
        self.hidden, self.output = Affine(prototype_width, settings.hidden), Affine(settings.hidden, feature_width)
        for layer in (self.hidden, self.output):
            nn.init.trunc_normal_(layer.weight, 0, _INIT_SCALE, -2 * _INIT_SCALE, 2 * _INIT_SCALE, setup.initial)
            nn.init.constant_(layer.bias, _INIT_SCALE)

    def forward(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        centres = self.output(self.hidden(prototypes).relu_())
        return centres if self._signed else centres.relu_()

    def frozen(self, space: Space, seed: int) -> FrozenNetwork:
        activation, metric = () if self._signed else (LeakyRelu(0.0),), (UnitLength(),) if self._cosine else ()
        network: tuple[Layer, ...] = (self.hidden.frozen(), LeakyRelu(0.0), self.output.frozen(), *activation, *metric)
        synthesiser = Synthesiser(space.conditioning, network, noise_width=0, noise_scale=None, seed=seed)
        return FrozenNetwork(metric, synthesiser)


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

    def heads(self, frozen: FrozenNetwork, softmax_epochs: int, monitor: Monitor) -> Heads:
        builder = DiscriminantBuilder(frozen.synthesiser, row_count=1, precision=None)
        records = builder.records(frozen.synthesiser.means(self.setup.task.data.prototypes, 1))
        monitor.report(1, 1)
        return Heads((GZSL_HEAD,), records, builder)
