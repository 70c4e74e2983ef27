"""The second critic of the transductive GANs. It is given no prototype, so it can judge unlabelled rows."""

import numpy as np
import torch
from torch import Tensor, nn

from zslengine.methods.gan.critic import Critic
from zslengine.methods.gan.generator import Generator
from zslengine.methods.neural.parts import adam, draw, initialise_as_gan
from zslengine.methods.neural.setup import Setup
from zslengine.methods.settings import GanSettings
from zslengine.model.layers import forward_in_blocks


class PoolCritic(nn.Module):
    def __init__(self, settings: GanSettings, setup: Setup) -> None:
        super().__init__()
        data, device = setup.task.data, setup.task.device
        assert data.pool is not None
        self._batches, self._batch_size = setup.batches, settings.batch_size
        self._pool = torch.as_tensor(forward_in_blocks(setup.space.trunk, data.pool), device=device)
        # Classes are drawn uniformly, because the pool's labels, and so their true shares, are unknown.
        self._classes = torch.as_tensor(np.flatnonzero(data.pool_classes), device=device)
        self.critic = Critic(self._pool.shape[1], 1, settings.hidden)  # its one-column prototype is always zero
        initialise_as_gan(self.critic, setup.initial)
        self.optimizer = adam(self.critic.parameters(), settings.learning_rate)

    def train_on(
        self, generator: Generator, seen: Tensor, seen_fakes: Tensor, penalty_weight: Tensor, random: torch.Generator
    ) -> Tensor:
        """Train on the pool and, with no penalty, on the seen batches against their fakes. Return the distance."""
        real = torch.cat([draw(self._pool, seen.shape[:2], random), seen], dim=1)
        with torch.no_grad():
            fakes = torch.cat([self._fakes(generator, seen.shape[:2], random), seen_fakes], dim=1)
        blank = torch.zeros_like(real[..., :1])
        return self.critic.train_on(real, fakes, blank, penalty_weight, self.optimizer, random, self._batch_size)[0]

    def forward(self, generator: Generator, random: torch.Generator) -> Tensor:
        """Return the generator's loss."""
        fakes = self._fakes(generator, (self._batch_size,), random)
        return -self.critic(fakes, fakes.new_zeros(len(fakes), 1)).mean()

    def _fakes(self, generator: Generator, shape: tuple[int, ...], random: torch.Generator) -> Tensor:
        labels = draw(self._classes, shape, random)
        return generator(self._batches.with_noise(self._batches.prototypes[labels], random), random)
