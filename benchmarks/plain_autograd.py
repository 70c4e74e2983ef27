"""The baseline: an f-CLSWGAN iteration as one would first write it, with `nn.Linear`, autograd and stock Adam."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.methods.settings import FClswganSettings


class PlainFClswgan:
    def __init__(self, settings: FClswganSettings, rows: Tensor, labels: Tensor, prototypes: Tensor) -> None:
        self._settings, self._rows, self._labels, self._prototypes = settings, rows, labels, prototypes
        width, (classes, prototype_width), hidden = rows.shape[1], prototypes.shape, settings.hidden
        self._generator = nn.Sequential(
            nn.Linear(2 * prototype_width, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, width), nn.ReLU()
        ).to(rows.device)
        self._critic = nn.Sequential(
            nn.Linear(width + prototype_width, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, 1)
        ).to(rows.device)
        self._classifier = nn.Linear(width, classes, device=rows.device).requires_grad_(False)
        self._generator_adam, self._critic_adam = (
            torch.optim.Adam(network.parameters(), settings.learning_rate, (0.5, 0.999))
            for network in (self._generator, self._critic)
        )

    def iterate(self) -> None:
        settings = self._settings
        self._critic.requires_grad_(True)
        for _ in range(settings.critic_steps):
            picks = torch.randint(len(self._rows), (settings.batch_size,), device=self._rows.device)
            real, labels = self._rows[picks], self._labels[picks]
            prototypes = self._prototypes[labels]
            with torch.no_grad():
                fake = self._generate(prototypes)
            between = torch.lerp(fake, real, torch.rand_like(real[:, :1])).requires_grad_()
            (slope,) = torch.autograd.grad(self._score(between, prototypes).sum(), between, create_graph=True)
            penalty = (slope.norm(dim=1) - 1).square().mean()
            distance = self._score(real, prototypes).mean() - self._score(fake, prototypes).mean()
            _descend(self._critic_adam, settings.penalty_weight * penalty - distance)

        self._critic.requires_grad_(False)
        fake = self._generate(prototypes)
        mistakes = functional.cross_entropy(self._classifier(fake), labels)
        _descend(self._generator_adam, settings.classification_weight * mistakes - self._score(fake, prototypes).mean())

    def _generate(self, prototypes: Tensor) -> Tensor:
        return self._generator(torch.cat([torch.randn_like(prototypes), prototypes], dim=1))

    def _score(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        return self._critic(torch.cat([rows, prototypes], dim=1))


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
