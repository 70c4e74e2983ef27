"""TF-VAEGAN, from "Latent Embedding Feedback and Discriminative Features for Zero-Shot Classification"
(Narayan et al., 2020), https://arxiv.org/abs/2003.07833

It adds to f-VAEGAN-D2 a decoder that recovers a row's prototype. The decoder's hidden layer is fed back to refine
each generated row. The final classifier sees that layer and the recovered prototype beside the row.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zslengine.methods.bases.f_vaegan_d2 import FVaegan
from zslengine.methods.gan.generator import Generator
from zslengine.methods.neural.batches import Batch
from zslengine.methods.neural.learner import FrozenNetwork, Losses
from zslengine.methods.neural.parts import SLOPE, Affine, adam, descend, leaky
from zslengine.methods.neural.pipeline import train_network
from zslengine.methods.neural.setup import Setup, Space
from zslengine.methods.settings import TfVaeganSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.layers import Concat, LeakyRelu, Rescale, Residual, UnitLength
from zslengine.monitor import Monitor


def train(settings: TfVaeganSettings, task: Task, monitor: Monitor) -> Fit:
    return train_network(settings, TfVaegan, task, monitor)


class FeedbackGenerator(Generator):
    def __init__(self, settings: TfVaeganSettings, setup: Setup) -> None:
        super().__init__(settings, setup, "sigmoid")
        (feature_width, prototype_width), hidden = setup.batches.widths, settings.hidden
        self.decoder_hidden, self.decoder_output = Affine(feature_width, hidden), Affine(hidden, prototype_width)
        self.feedback_hidden, self.feedback_output = Affine(hidden, hidden), Affine(hidden, hidden)
        self.feedback_weight = 0.0
        self._synthesis_weight = settings.synthesis_feedback_weight

    def refine(self, hidden: Tensor) -> Tensor:
        if not self.feedback_weight:
            return hidden
        with torch.no_grad():
            read = leaky(self.decoder_hidden(self.activate(self.output(hidden))))
        return hidden.add(leaky(self.feedback_output(leaky(self.feedback_hidden(read)))), alpha=self.feedback_weight)

    def read_prototypes(self, rows: Tensor) -> Tensor:
        return functional.normalize(self.decoder_output(leaky(self.decoder_hidden(rows))), dim=-1)

    def frozen(self, space: Space, seed: int) -> FrozenNetwork:
        plain, relu = super().frozen(space, seed).synthesiser, LeakyRelu(SLOPE)
        read, output = (self.decoder_hidden.frozen(), relu), self.frozen_output()
        feedback = (self.feedback_hidden.frozen(), relu, self.feedback_output.frozen(), relu)
        weight = Rescale(np.zeros(1, np.float32), np.full(1, self._synthesis_weight, np.float32))
        network = (self.hidden.frozen(), relu, Residual((*output, *read, *feedback, weight)), *output)
        widen = (Concat((), (*read, Concat((self.decoder_output.frozen(), UnitLength()), ()))),)  # [x, Dec(x), h]
        return FrozenNetwork(widen, replace(plain, network=network, finishing=widen))


class TfVaegan(FVaegan):
    settings: TfVaeganSettings
    network: FeedbackGenerator

    def __init__(self, settings: TfVaeganSettings, setup: Setup) -> None:
        network = FeedbackGenerator(settings, setup)
        super().__init__(settings, setup, network)
        decoder = [*network.decoder_hidden.parameters(), *network.decoder_output.parameters()]
        feedback = [*network.feedback_hidden.parameters(), *network.feedback_output.parameters()]
        self.optimizers["decoder"] = adam(decoder, settings.decoder_rate)
        self.optimizers["feedback"] = adam(feedback, settings.feedback_rate)

    def iterate(self, random: torch.Generator, epoch: float) -> Losses:
        self.network.feedback_weight = self.settings.feedback_weight if epoch % 1 >= 0.5 else 0.0
        return super().iterate(random, epoch)

    def train_critics(self, batch: Batch, fakes: Tensor, random: torch.Generator) -> Losses:
        for rows, prototypes in zip(batch.rows, batch.prototypes, strict=True):
            error = self._decoding_error(rows, prototypes)
            descend(self.settings.decoder_weight * error, self.optimizers["decoder"])
        return super().train_critics(batch, fakes, random) | {"decoder": error.detach()}

    def train_generator(self, batch: Batch, random: torch.Generator) -> Losses:
        fake, terms = self.generator_terms(batch, random)
        terms = {**terms, "cycle": (self.settings.decoder_weight, self._decoding_error(fake, batch.prototypes))}
        decoder = ["decoder"] if self.settings.decoder_learns_from_fakes else []
        return self.step(terms, batch, random, "generator", "inference_network", "feedback", *decoder)

    def _decoding_error(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        return weighted_l1(self.network.read_prototypes(rows) - prototypes / self.setup.space.prototype_length)


def weighted_l1(errors: Tensor) -> Tensor:
    """Return the mean over rows of sum(|e|^3) / |e|, which weighs a row's largest errors most."""
    return (errors.abs().pow(3).sum(dim=-1) * errors.square().sum(dim=-1).clamp_min(1e-12).rsqrt()).mean()
