"""What a base that trains a network supplies: the network, one iteration, and the heads that follow."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from zslengine.methods.neural.batches import Batch
from zslengine.methods.neural.heads import Heads
from zslengine.methods.neural.parts import descend
from zslengine.methods.neural.setup import Setup, Space
from zslengine.model.layers import TrunkLayer
from zslengine.model.records.synthesis import Synthesiser
from zslengine.monitor import Monitor

Losses = dict[str, Tensor]
Terms = Mapping[str, tuple[float, Tensor]]  # a loss's parts, each with its weight


@dataclass(frozen=True)
class FrozenNetwork:
    """A trained network, in NumPy. `trunk` holds the layers that it adds after those of the space."""

    trunk: tuple[TrunkLayer, ...]
    synthesiser: Synthesiser


class Network(nn.Module):
    """The part of a learner that outlives training."""

    def forward(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        """Make a row for each prototype."""
        raise NotImplementedError

    def frozen(self, space: Space, seed: int) -> FrozenNetwork:
        raise NotImplementedError


class ExtraLoss(nn.Module):
    """A term that a boost adds to a generator's loss. It is built from a `Setup` and a generated row's width."""

    weight: float
    optimizer: torch.optim.Optimizer | None = None  # for its own parameters, if it has any

    def forward(self, generate: Callable[[Tensor], Tensor], batch: Batch, random: torch.Generator) -> Tensor:
        raise NotImplementedError


class Learner(nn.Module):
    """A network with all that trains it, such as critics and optimizers."""

    network: Network

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self.optimizers: dict[str, torch.optim.Optimizer] = {}
        self._extra_losses: dict[str, ExtraLoss] = {}

    def iterate(self, random: torch.Generator, epoch: float) -> Losses:
        """Train for one step. `epoch` counts from 0, and includes a fraction. The losses stay on the device."""
        raise NotImplementedError

    def heads(self, frozen: FrozenNetwork, softmax_epochs: int, monitor: Monitor) -> Heads:
        raise NotImplementedError

    def start(self, averaging: float) -> None:
        """Take in the boosts' losses and move to the device. `result` is the network that training yields."""
        task = self.setup.task
        with torch.no_grad():
            width = self.network(self.setup.batches.prototypes[:1].cpu(), torch.Generator()).shape[1]
        for name, make in task.extra_losses.items():
            self._extra_losses[name] = loss = make(self.setup, width)
            self.add_module(name, loss)
            if loss.optimizer is not None:
                self.optimizers[name] = loss.optimizer
        self._averaging = averaging
        self.result = copy.deepcopy(self.network) if averaging else self.network
        self.to(task.device)

    def forward(self, random: torch.Generator, epoch: float) -> Losses:
        losses = self.iterate(random, epoch)
        if self._averaging:
            with torch.no_grad():
                for average, latest in zip(self.result.parameters(), self.network.parameters(), strict=True):
                    average.lerp_(latest, 1 - self._averaging)
        return losses

    def step(self, terms: Terms, batch: Batch, random: torch.Generator, *optimizers: str) -> Losses:
        """Take one step of the named optimizers, on the sum of the terms and the boosts' losses."""
        generate = partial(self.network, random=random)
        extra = {name: (loss.weight, loss(generate, batch, random)) for name, loss in self._extra_losses.items()}
        terms = {**terms, **extra}
        total = torch.stack([weight * value for weight, value in terms.values()]).sum()
        boosts_optimizers = (loss.optimizer for loss in self._extra_losses.values() if loss.optimizer is not None)
        descend(total, *(self.optimizers[name] for name in optimizers), *boosts_optimizers)
        return {name: value.detach() for name, (_, value) in terms.items()}
