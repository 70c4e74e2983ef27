"""The second critic of the transductive GANs. It is given no prototype, so it can judge unlabelled rows.

A `cautious` one departs from the published recipe in ways that let it weigh more without misleading the generator.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.arrays import blocks
from zslengine.methods.gan.critic import Critic
from zslengine.methods.gan.generator import Generator
from zslengine.methods.neural.parts import adam, draw, initialise_as_gan, noise_like
from zslengine.methods.neural.setup import Setup, steps_an_epoch
from zslengine.methods.settings import FVaeganSettings
from zslengine.model.layers import forward_in_blocks

_LEAST_RATE = 2e-3  # a slower critic lags behind the generator, and points it the wrong way
# Until the generator has learned from the seen classes, the pool would draw a class to another's rows.
_DELAY = 0.3  # the share of training for which the critic does not count; its weight then rises for as long again
_LEAST_DELAY = 300  # steps
_ROWS_A_CENTRE = 8
_MOST_COUNTED_ROWS = 20_000
# The generator's errors make any pool look a little uneven. Counts are ignored above this range, and believed below.
_UNEVEN, _EVEN = 0.78, 0.92


class PoolCritic(nn.Module):
    def __init__(self, settings: FVaeganSettings, setup: Setup) -> None:
        super().__init__()
        data, device = setup.task.data, setup.task.device
        assert data.pool is not None
        self._settings, self._batches = settings, setup.batches
        self._cautious = settings.second_critic_training == "cautious"
        self._starts_warm = bool(setup.task.weights) or setup.task.parent is not None
        epochs = settings.epochs or settings.most_epochs
        self._delay = max(_DELAY * epochs, _LEAST_DELAY / steps_an_epoch(settings, setup))
        self._pool = torch.as_tensor(forward_in_blocks(setup.space.trunk, data.pool), device=device)
        self._classes = torch.as_tensor(np.flatnonzero(data.pool_classes), device=device)
        self._shares = torch.ones(len(self._classes), device=device)
        self.weight = settings.second_critic_weight  # in the generator's loss
        self.critic = Critic(self._pool.shape[1], 1, settings.hidden)  # its one-column prototype is always zero
        initialise_as_gan(self.critic, setup.initial)
        rate = max(settings.learning_rate, _LEAST_RATE) if self._cautious else settings.learning_rate
        self.optimizer = adam(self.critic.parameters(), rate)

    def prepare(self, generator: Generator, random: torch.Generator, epoch: float) -> None:
        """As an epoch starts, set the critic's weight and estimate the classes' shares of the pool."""
        if not self._cautious or epoch % 1:
            return
        rise = 1 if self._starts_warm else (epoch + 1) / self._delay - 1
        self.weight = self._settings.second_critic_weight * min(max(rise, 0), 1)
        if epoch or self._starts_warm:
            self._shares.copy_(believed_shares(self._counts(generator, random)))

    def train_on(
        self, generator: Generator, seen: Tensor, seen_fakes: Tensor, penalty_weight: Tensor, random: torch.Generator
    ) -> Tensor:
        """Train on the pool and, as published, on the seen batches with no penalty. Return the distance."""
        real = draw(self._pool, seen.shape[:2], random)
        with torch.no_grad():
            fakes = self._fakes(generator, seen.shape[:2], random)
        if not self._cautious:
            real, fakes = torch.cat([real, seen], dim=1), torch.cat([fakes, seen_fakes], dim=1)
        blank = torch.zeros_like(real[..., :1])
        return self.critic.train_on(real, fakes, blank, penalty_weight, self.optimizer, random, seen.shape[1])[0]

    def forward(self, generator: Generator, random: torch.Generator) -> Tensor:
        """Return the generator's loss."""
        fakes = self._fakes(generator, (self._settings.batch_size,), random)
        return -self.critic(fakes, fakes.new_zeros(len(fakes), 1)).mean()

    def _fakes(self, generator: Generator, shape: tuple[int, ...], random: torch.Generator) -> Tensor:
        if self._cautious:
            edges = self._shares.cumsum(0)
            points = edges[-1] * edges.new_empty(shape).uniform_(generator=random)
            labels = self._classes[torch.searchsorted(edges[:-1], points)]
        else:  # the authors' code draws by the true shares, which only test labels could tell
            labels = draw(self._classes, shape, random)
        return generator(self._batches.with_noise(self._batches.prototypes[labels], random), random)

    @torch.no_grad()
    def _counts(self, generator: Generator, random: torch.Generator) -> Tensor:
        """Count the pool's rows that are nearest, by cosine, to each class's generated centre."""
        prototypes = self._batches.prototypes[self._classes].expand(_ROWS_A_CENTRE, -1, -1)
        made = generator.activate(generator.decode(noise_like(prototypes, random, generator.noise_width), prototypes))
        centres, counts = functional.normalize(made.mean(dim=0), dim=1), torch.zeros_like(self._shares)
        rows = self._pool[:: math.ceil(len(self._pool) / _MOST_COUNTED_ROWS)]
        for block in blocks(len(rows), len(centres)):
            nearest = (rows[block] @ centres.T).argmax(dim=1)
            counts.index_add_(0, nearest, counts.new_ones(len(nearest)))
        return counts


def believed_shares(counts: Tensor) -> Tensor:
    """Equal shares mend the generator's liking for some classes, but would draw rare classes to common ones."""
    shares = functional.normalize(counts + 0.01 * counts.mean(), p=1, dim=0)
    evenness = torch.exp(-shares @ shares.log()) / len(counts)  # about the share of classes that are present
    return shares ** ((_EVEN - evenness) / (_EVEN - _UNEVEN)).clamp(0, 1)
