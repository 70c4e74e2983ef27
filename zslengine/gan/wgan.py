"""One iteration of a conditional Wasserstein GAN with a gradient penalty."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from zslengine.gan.batches import Batch, Batches
from zslengine.gan.critic import Critic
from zslengine.gan.generator import Generator
from zslengine.settings import GanSettings

_INITIAL_SPREAD = 0.02


@dataclass(frozen=True)
class ExtraLoss:
    """A term of the generator's loss, given its rows and the batch that it made them for."""

    weight: float
    value: Callable[[Tensor, Batch], Tensor]


class Wgan(nn.Module):
    def __init__(
        self, settings: GanSettings, batches: Batches, signed: bool, extra_losses: Mapping[str, ExtraLoss], seed: int
    ) -> None:
        super().__init__()
        self._settings, self._batches, self._extra_losses = settings, batches, extra_losses
        feature_width, prototype_width = batches.rows.shape[1], batches.prototypes.shape[1]
        noise_width = settings.noise_width or prototype_width
        self.generator = Generator(noise_width, prototype_width, settings.hidden, feature_width, signed)
        self.critic = Critic(feature_width, prototype_width, settings.hidden)
        random = torch.Generator().manual_seed(seed)
        for name, parameter in self.named_parameters():
            if name.endswith("weight"):
                nn.init.normal_(parameter, std=_INITIAL_SPREAD, generator=random)
        # The generator that training yields.
        self.result = copy.deepcopy(self.generator) if settings.averaging else self.generator
        self.to(batches.rows.device)
        self.optimizers = {
            "generator": adam(self.generator.parameters(), settings.learning_rate),
            "critic": adam(self.critic.parameters(), settings.learning_rate),
        }

    def forward(self, random: torch.Generator) -> dict[str, Tensor]:
        """Run one iteration. The losses stay on the device."""
        settings = self._settings
        batch = self._batches.draw(settings.critic_steps, settings.batch_size, random)
        with torch.no_grad():
            fakes = self.generator(batch.prototypes, random)
        mixes = torch.empty_like(batch.share).uniform_(generator=random)
        for real, fake, prototypes, mix in zip(batch.rows, fakes, batch.prototypes, mixes, strict=True):
            distance, penalty = self.critic.set_gradients(real, fake, prototypes, mix, settings.penalty_weight)
            self.optimizers["critic"].step()
        return {"distance": distance, "penalty": penalty} | self._generator_step(batch.step(-1), random)

    def _generator_step(self, batch: Batch, random: torch.Generator) -> dict[str, Tensor]:
        fake = self.generator(batch.prototypes, random)
        extras = {name: loss.value(fake, batch) for name, loss in self._extra_losses.items()}
        total = -self.critic(fake, batch.prototypes).mean()
        for name, value in extras.items():
            total = total.add(value, alpha=self._extra_losses[name].weight)
        self.optimizers["generator"].zero_grad()
        total.backward()
        self.optimizers["generator"].step()
        if self._settings.averaging:
            with torch.no_grad():
                for average, latest in zip(self.result.parameters(), self.generator.parameters(), strict=True):
                    average.lerp_(latest, 1 - self._settings.averaging)
        return {name: value.detach() for name, value in ({"generator": total} | extras).items()}


def adam(parameters: Iterable[Tensor], rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, lr=rate, betas=(0.5, 0.999), fused=True)
