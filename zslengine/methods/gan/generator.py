"""The conditional generator, as it is trained."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.methods.neural.learner import FrozenNetwork, Network
from zslengine.methods.neural.parts import SLOPE, Affine, leaky, noise_like
from zslengine.methods.neural.setup import Setup, Space
from zslengine.methods.settings import GanSettings
from zslengine.model.layers import Layer, LeakyRelu, Sigmoid
from zslengine.model.records.synthesis import Synthesiser

Activation = Literal["relu", "sigmoid", "linear"]
_AS_LAYERS: dict[Activation, tuple[Layer, ...]] = {"relu": (LeakyRelu(0.0),), "sigmoid": (Sigmoid(),), "linear": ()}


class Generator(Network):
    """Maps noise and a prototype to a row. In a signed space, the output is linear, with learned noise added."""

    def __init__(self, settings: GanSettings, setup: Setup, activation: Activation) -> None:
        super().__init__()
        feature_width, prototype_width = setup.batches.widths
        self.noise_width = settings.noise_width or prototype_width
        self.activation: Activation = "linear" if setup.space.signed else activation
        self.hidden = Affine(self.noise_width + prototype_width, settings.hidden)
        self.output = Affine(settings.hidden, feature_width)
        self.noise_scale = nn.Parameter(torch.ones(feature_width), requires_grad=self.activation == "linear")

    def forward(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        return self.emit(self.decode(noise_like(prototypes, random, self.noise_width), prototypes), random)

    def generator_parameters(self) -> list[nn.Parameter]:
        """Return the parameters, without those that a subclass adds."""
        return [*self.hidden.parameters(), *self.output.parameters(), self.noise_scale]

    def decode(self, noise: Tensor, prototypes: Tensor) -> Tensor:
        """Return the output before its activation."""
        return self.output(self.refine(leaky(self.hidden(torch.cat([noise, prototypes], dim=-1)))))

    def refine(self, hidden: Tensor) -> Tensor:
        return hidden

    def activate(self, decoded: Tensor) -> Tensor:
        if self.activation == "linear":
            return decoded
        return decoded.relu() if self.activation == "relu" else decoded.sigmoid()

    def emit(self, decoded: Tensor, random: torch.Generator) -> Tensor:
        if self.activation == "linear":
            return decoded.addcmul(self.noise_scale, noise_like(decoded, random))
        return self.activate(decoded)

    def reconstruction_error(self, decoded: Tensor, rows: Tensor) -> Tensor:
        """Return the rows' negative log-likelihood, summed over columns, averaged over rows."""
        if self.activation == "linear":
            variance = self.noise_scale.square() + 1e-4
            errors = 0.5 * ((rows - decoded).square() / variance + variance.log())
        else:  # pseudo-labelled rows can lie outside [0, 1]
            errors = functional.binary_cross_entropy_with_logits(decoded, rows.clamp(0, 1), reduction="none")
        return errors.sum(dim=-1).mean()

    def frozen_output(self) -> tuple[Layer, ...]:
        return self.output.frozen(), *_AS_LAYERS[self.activation]

    def frozen(self, space: Space, seed: int) -> FrozenNetwork:
        network = (self.hidden.frozen(), LeakyRelu(SLOPE), *self.frozen_output())
        scale = self.noise_scale.numpy(force=True) if self.activation == "linear" else None
        return FrozenNetwork((), Synthesiser(space.conditioning, network, self.noise_width, scale, seed))
