"""The conditional generator, as it is trained."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.methods.neural.learner import Frozen, Network
from zslengine.methods.neural.parts import SLOPE, Affine, leaky, noise_like
from zslengine.methods.neural.setup import Setup
from zslengine.methods.neural.space import Space
from zslengine.methods.settings import GanSettings
from zslengine.model.layers import Layer, LeakyRelu, Sigmoid
from zslengine.model.records.synthesis import Synthesiser

Ending = Literal["relu", "sigmoid", "linear"]
_FROZEN_ENDINGS: dict[Ending, tuple[Layer, ...]] = {"relu": (LeakyRelu(0.0),), "sigmoid": (Sigmoid(),), "linear": ()}


class Generator(Network):
    """[z, prototype] -> hidden -> row. In a signed space, `ending` gives way to learned noise on a linear output."""

    def __init__(self, settings: GanSettings, setup: Setup, ending: Ending) -> None:
        super().__init__()
        feature_width, prototype_width = setup.batches.widths
        self.noise_width = settings.noise_width or prototype_width
        self.ending: Ending = "linear" if setup.space.signed else ending
        self.hidden = Affine(self.noise_width + prototype_width, settings.hidden)
        self.output = Affine(settings.hidden, feature_width)
        self.spread = nn.Parameter(torch.ones(feature_width), requires_grad=self.ending == "linear")

    def forward(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        return self.emit(self.decode(noise_like(prototypes, random, self.noise_width), prototypes), random)

    def own_parameters(self) -> list[nn.Parameter]:
        """Without those that a subclass adds."""
        return [*self.hidden.parameters(), *self.output.parameters(), self.spread]

    def decode(self, noise: Tensor, prototypes: Tensor) -> Tensor:
        """The output before its ending."""
        return self.output(self.refine(leaky(self.hidden(torch.cat([noise, prototypes], dim=-1)))))

    def refine(self, hidden: Tensor) -> Tensor:
        return hidden

    def activate(self, decoded: Tensor) -> Tensor:
        return decoded.relu() if self.ending == "relu" else decoded.sigmoid() if self.ending == "sigmoid" else decoded

    def emit(self, decoded: Tensor, random: torch.Generator) -> Tensor:
        if self.ending == "linear":
            return decoded.addcmul(self.spread, noise_like(decoded, random))
        return self.activate(decoded)

    def reconstruction_error(self, decoded: Tensor, rows: Tensor) -> Tensor:
        """The rows' negative log-likelihood: summed over columns, averaged over rows."""
        if self.ending == "linear":
            variance = self.spread.square() + 1e-4
            errors = 0.5 * ((rows - decoded).square() / variance + variance.log())
        else:  # pseudo-labelled rows can lie outside [0, 1]
            errors = functional.binary_cross_entropy_with_logits(decoded, rows.clamp(0, 1), reduction="none")
        return errors.sum(dim=-1).mean()

    def frozen_output(self) -> tuple[Layer, ...]:
        return self.output.frozen(), *_FROZEN_ENDINGS[self.ending]

    def frozen(self, space: Space, seed: int) -> Frozen:
        network = (self.hidden.frozen(), LeakyRelu(SLOPE), *self.frozen_output())
        spread = self.spread.numpy(force=True) if self.ending == "linear" else None
        return Frozen((), Synthesiser(space.conditioning, network, self.noise_width, spread, seed))
