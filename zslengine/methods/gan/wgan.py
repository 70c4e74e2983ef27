"""One iteration of a conditional Wasserstein GAN with a gradient penalty. Every GAN base runs this one."""

import torch
from torch import Tensor

from zslengine.methods.gan.critic import Critic
from zslengine.methods.gan.generator import Generator
from zslengine.methods.neural.batches import Batch
from zslengine.methods.neural.heads import Heads, fit_heads
from zslengine.methods.neural.learner import FrozenNetwork, Learner, Losses
from zslengine.methods.neural.parts import adam, initialise_as_gan
from zslengine.methods.neural.setup import Setup
from zslengine.methods.settings import GanSettings
from zslengine.model.layers import forward_in_blocks
from zslengine.monitor import Monitor


class Wgan(Learner):
    network: Generator
    penalty_weight: Tensor

    def __init__(self, settings: GanSettings, setup: Setup, generator: Generator) -> None:
        super().__init__(setup)
        self.settings = settings
        self.network = generator
        self.critic = Critic(*setup.batches.widths, settings.hidden)
        self.register_buffer("penalty_weight", torch.tensor(settings.penalty_weight))
        initialise_as_gan(self, setup.initial)
        self.optimizers["generator"] = adam(generator.generator_parameters(), settings.learning_rate)
        self.optimizers["critic"] = adam(self.critic.parameters(), settings.learning_rate)

    def iterate(self, random: torch.Generator, epoch: float) -> Losses:
        batch = self.setup.batches.draw(self.settings.critic_steps, self.settings.batch_size, random)
        with torch.no_grad():
            fakes = self.fakes(batch, random)  # the generator does not change, so one pass serves every critic step
        return self.train_critics(batch, fakes, random) | self.train_generator(batch.step(-1), random)

    def fakes(self, batch: Batch, random: torch.Generator) -> Tensor:
        return self.network(batch.prototypes, random)

    def train_critics(self, batch: Batch, fakes: Tensor, random: torch.Generator) -> Losses:
        distance, penalty = self.critic.train_on(
            batch.rows, fakes, batch.prototypes, self.penalty_weight, self.optimizers["critic"], random
        )
        if self.settings.adaptive_penalty:
            self.penalty_weight *= penalty_factor(penalty)
        return {"distance": distance, "penalty": penalty}

    def train_generator(self, batch: Batch, random: torch.Generator) -> Losses:
        raise NotImplementedError

    def heads(self, frozen: FrozenNetwork, softmax_epochs: int, monitor: Monitor) -> Heads:
        rows = forward_in_blocks(frozen.trunk, self.setup.rows)
        task, labels = self.setup.task, self.setup.labels
        return fit_heads(self.settings, softmax_epochs, task, rows, labels, frozen.synthesiser, monitor)


def penalty_factor(penalty: Tensor) -> Tensor:
    return torch.where(penalty > 1.05, 1.1, torch.where(penalty < 1.001, 1 / 1.1, 1.0))
