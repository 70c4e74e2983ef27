"""f-VAEGAN-D2, from "f-VAEGAN-D2: A Feature Generating Framework for Any-Shot Learning" (Xian et al., 2019),
https://arxiv.org/abs/1903.10132

One generator is both a VAE's decoder and a Wasserstein GAN's generator. Given a pool, a second critic compares the
rows that it makes for unseen classes with the unlabelled ones.
"""

import torch
from torch import Tensor, nn

from zslengine.methods.gan.generator import Generator
from zslengine.methods.gan.pool_critic import PoolCritic
from zslengine.methods.gan.wgan import Wgan
from zslengine.methods.neural import parts
from zslengine.methods.neural.batches import Batch
from zslengine.methods.neural.learner import Losses, Terms
from zslengine.methods.neural.pipeline import train_network
from zslengine.methods.neural.setup import Setup
from zslengine.methods.settings import FVaeganSettings
from zslengine.methods.task import Fit, Task
from zslengine.monitor import Monitor


def train(settings: FVaeganSettings, task: Task, monitor: Monitor) -> Fit:
    return train_network(settings, FVaegan, task, monitor)


class FVaegan(Wgan):
    """A critic's loss is not scaled by its weight: Adam's steps do not depend on the scale."""

    settings: FVaeganSettings

    def __init__(self, settings: FVaeganSettings, setup: Setup, generator: Generator | None = None) -> None:
        super().__init__(settings, setup, generator or Generator(settings, setup, "sigmoid"))
        code_width = 2 * self.network.noise_width
        self.inference_network = nn.Sequential(
            parts.Affine(sum(setup.batches.widths), settings.hidden),
            nn.LeakyReLU(parts.SLOPE, inplace=True),
            parts.Affine(settings.hidden, code_width),
            nn.LeakyReLU(parts.SLOPE, inplace=True),
            parts.Affine(code_width, code_width),
        )
        parts.initialise_as_gan(self.inference_network, setup.initial)
        parameters = self.inference_network.parameters()
        self.optimizers["inference_network"] = parts.adam(parameters, settings.learning_rate, momentum=0.9)
        data = setup.task.data
        transductive = settings.second_critic and data.pool is not None and data.pool_classes.any()
        self.pool_critic = PoolCritic(settings, setup) if transductive else None
        if self.pool_critic is not None:
            self.optimizers["second critic"] = self.pool_critic.optimizer

    def iterate(self, random: torch.Generator, epoch: float) -> Losses:
        if self.pool_critic is not None:
            self.pool_critic.prepare(self.network, random, epoch)
        return super().iterate(random, epoch)

    def fakes(self, batch: Batch, random: torch.Generator) -> Tensor:
        if self.settings.fakes == "prior":
            return super().fakes(batch, random)
        return self.network.emit(self._reconstruct(batch, random)[0], random)

    def train_critics(self, batch: Batch, fakes: Tensor, random: torch.Generator) -> Losses:
        losses = super().train_critics(batch, fakes, random)
        if self.pool_critic is not None:
            distance = self.pool_critic.train_on(self.network, batch.rows, fakes, self.penalty_weight, random)
            losses["pool distance"] = distance
        return losses

    def train_generator(self, batch: Batch, random: torch.Generator) -> Losses:
        return self.step(self.generator_terms(batch, random)[1], batch, random, "generator", "inference_network")

    def generator_terms(self, batch: Batch, random: torch.Generator) -> tuple[Tensor, Terms]:
        """Return the fakes, and the terms of the generator's loss."""
        settings, generator = self.settings, self.network
        decoded, mean, log_variance = self._reconstruct(batch, random)
        fake = generator(batch.prototypes, random) if settings.fakes == "prior" else generator.emit(decoded, random)
        terms = {
            "generator": (settings.critic_weight, -self.critic(fake, batch.prototypes).mean()),
            "reconstruction": (settings.vae_weight, generator.reconstruction_error(decoded, batch.rows)),
            "divergence": (settings.vae_weight, parts.divergence_from_prior(mean, log_variance)),
        }
        if self.pool_critic is not None:
            terms["pool"] = (self.pool_critic.weight, self.pool_critic(generator, random))
        return fake, terms

    def _reconstruct(self, batch: Batch, random: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        posterior = self.inference_network(torch.cat([batch.rows, batch.prototypes], -1))
        mean, log_variance = parts.mean_and_log_variance(posterior)
        noise = mean.addcmul((log_variance / 2).exp(), parts.noise_like(mean, random))
        return self.network.decode(noise, batch.prototypes), mean, log_variance
