"""CADA-VAE, from "Generalized Zero- and Few-Shot Learning via Aligned Variational Autoencoders"
(Schönfeld et al., 2019), https://arxiv.org/abs/1812.01784

Rows and prototypes each have a VAE, and the two are made to share one latent space. The final classifier trains
there, on latents drawn from an unseen class's prototype.
"""

import numpy as np
import torch
from torch import Tensor, nn

from zslengine.arrays import random_stream
from zslengine.evaluation.folds import rows_by_class
from zslengine.methods.neural.heads import Heads, fit_heads
from zslengine.methods.neural.learner import FrozenNetwork, Learner, Losses, Network
from zslengine.methods.neural.parts import Affine, divergence_from_prior, mean_and_log_variance, noise_like
from zslengine.methods.neural.pipeline import train_network
from zslengine.methods.neural.setup import Setup, Space
from zslengine.methods.settings import CadaVaeSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.layers import Dense, LeakyRelu, Sample, forward_in_blocks
from zslengine.model.records.synthesis import Synthesiser
from zslengine.monitor import Monitor

_SEEN_ROWS = 200


def train(settings: CadaVaeSettings, task: Task, monitor: Monitor) -> Fit:
    return train_network(settings, CadaVae, task, monitor)


class _TwoLayers(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, random: torch.Generator) -> None:
        super().__init__()
        self.hidden, self.output = Affine(inputs, hidden), Affine(hidden, outputs)
        for layer in (self.hidden, self.output):
            nn.init.xavier_uniform_(layer.weight, gain=0.5, generator=random)

    def forward(self, rows: Tensor) -> Tensor:
        return self.output(self.hidden(rows).relu_())

    def frozen(self, outputs: int | None = None) -> tuple[Dense, LeakyRelu, Dense]:
        last = self.output.frozen()
        return self.hidden.frozen(), LeakyRelu(0.0), Dense(last.weight[:outputs], last.bias[:outputs])


class InferenceNetworks(Network):
    def __init__(self, settings: CadaVaeSettings, setup: Setup) -> None:
        super().__init__()
        (feature_width, prototype_width), latent = setup.batches.widths, settings.latent
        self.rows = _TwoLayers(feature_width, settings.hidden, 2 * latent, setup.initial)
        self.prototypes = _TwoLayers(prototype_width, settings.prototype_hidden, 2 * latent, setup.initial)
        self.sampler = Sample(latent, 0.5) if settings.sampling == "standard" else Sample(1, 1.0)
        self._latent = latent

    def forward(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        return self.sample(*mean_and_log_variance(self.prototypes(prototypes)), random)

    def sample(self, mean: Tensor, log_variance: Tensor, random: torch.Generator) -> Tensor:
        return mean + (self.sampler.power * log_variance).exp() * noise_like(mean, random, self.sampler.noise_width)

    def frozen(self, space: Space, seed: int) -> FrozenNetwork:
        conditioning = (*space.conditioning, *self.prototypes.frozen())
        synthesiser = Synthesiser(conditioning, (self.sampler,), self.sampler.noise_width, None, seed)
        return FrozenNetwork(self.rows.frozen(self._latent), synthesiser)


class CadaVae(Learner):
    network: InferenceNetworks
    result: InferenceNetworks

    def __init__(self, settings: CadaVaeSettings, setup: Setup) -> None:
        super().__init__(setup)
        self._settings, self.network = settings, InferenceNetworks(settings, setup)
        hidden = settings.decoder_hidden, settings.prototype_decoder_hidden
        self.decoders = nn.ModuleList(
            _TwoLayers(settings.latent, *widths, setup.initial)
            for widths in zip(hidden, setup.batches.widths, strict=True)
        )
        self.optimizers["all"] = torch.optim.Adam(self.parameters(), settings.learning_rate, amsgrad=True, fused=True)

    def iterate(self, random: torch.Generator, epoch: float) -> Losses:
        settings, network = self._settings, self.network
        batch = self.setup.batches.draw(1, settings.batch_size, random).step(0)
        codes = [
            mean_and_log_variance(network.rows(batch.rows)),
            mean_and_log_variance(network.prototypes(batch.prototypes)),
        ]
        latents = torch.stack([network.sample(*code, random) for code in codes])
        # Each decoder has two errors: one from the row's latent, and one from the prototype's.
        rows, prototypes = (
            (decoder(latents) - target).abs().sum(dim=-1).mean(dim=-1)
            for decoder, target in zip(self.decoders, (batch.rows, batch.prototypes), strict=True)
        )
        # A later round of self-training carries on with the weights fully ramped up.
        percent = 100 if self.setup.task.weights else 100 * int(epoch) / settings.epochs
        divergence = torch.add(*(divergence_from_prior(*code) for code in codes))
        terms = {
            "reconstruction": (1.0, rows[0] + prototypes[1]),
            "divergence": (settings.divergence_weight * ramp(percent, 0, 93), divergence),
            "cross": (settings.cross_weight * ramp(percent, 21, 75), rows[1] + prototypes[0]),
            "alignment": (settings.alignment_weight * ramp(percent, 6, 22), gaussian_distance(*codes[0], *codes[1])),
        }
        return self.step(terms, batch, random, "all")

    def heads(self, frozen: FrozenNetwork, softmax_epochs: int, monitor: Monitor) -> Heads:
        """The classifier trains on latents. Those of a class with real rows are drawn from the rows' posteriors."""
        setup, sampler, random = self.setup, self.result.sampler, random_stream(self.setup.task.seed, "latents")
        by_class = rows_by_class(setup.labels).values()
        picks = np.concatenate([np.resize(random.permutation(members), _SEEN_ROWS) for members in by_class])
        codes = forward_in_blocks(self.result.rows.frozen(), setup.rows)[picks]
        latents = sampler(np.hstack([random.standard_normal((len(picks), sampler.noise_width), np.float32), codes]))
        labels = setup.labels[picks]
        return fit_heads(self._settings, softmax_epochs, setup.task, latents, labels, frozen.synthesiser, monitor)


def ramp(position: float, start: float, end: float) -> float:
    return min(max((position - start) / (end - start), 0.0), 1.0)


def gaussian_distance(mean: Tensor, log_variance: Tensor, other_mean: Tensor, other_log_variance: Tensor) -> Tensor:
    """Return the mean over rows of the 2-Wasserstein distance between two diagonal Gaussians."""
    squares = (mean - other_mean).square() + ((log_variance / 2).exp() - (other_log_variance / 2).exp()).square()
    return squares.sum(dim=-1).clamp_min(1e-12).sqrt().mean()
