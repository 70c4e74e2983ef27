"""The conditional generator, as it is trained. `frozen` gives the NumPy form that outlives training."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.arrays import Floats
from zslengine.encoders.synthesis import Synthesiser
from zslengine.gan.critic import SLOPE
from zslengine.layers import Dense, Layer, LeakyRelu


class Generator(nn.Module):
    """[z, prototype] -> hidden -> row. It ends in ReLU or, if `signed`, in learned noise on a linear output."""

    def __init__(self, noise_width: int, prototype_width: int, hidden: int, feature_width: int, signed: bool) -> None:
        super().__init__()
        self.noise_width, self.signed = noise_width, signed
        self.hidden_weight = nn.Parameter(torch.zeros(hidden, noise_width + prototype_width))
        self.hidden_bias = nn.Parameter(torch.zeros(hidden))
        self.output_weight = nn.Parameter(torch.zeros(feature_width, hidden))
        self.output_bias = nn.Parameter(torch.zeros(feature_width))
        self.spread = nn.Parameter(torch.ones(feature_width), requires_grad=signed)

    def forward(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        noise = prototypes.new_empty(*prototypes.shape[:-1], self.noise_width).normal_(generator=random)
        hidden = functional.linear(torch.cat([noise, prototypes], dim=-1), self.hidden_weight, self.hidden_bias)
        rows = functional.linear(functional.leaky_relu_(hidden, SLOPE), self.output_weight, self.output_bias)
        if not self.signed:
            return rows.relu_()
        return rows.addcmul(self.spread, torch.empty_like(rows).normal_(generator=random))

    def frozen(self, conditioning: tuple[Layer, ...], seed: int) -> Synthesiser:
        network: tuple[Layer, ...] = (
            Dense(_array(self.hidden_weight), _array(self.hidden_bias)),
            LeakyRelu(SLOPE),
            Dense(_array(self.output_weight), _array(self.output_bias)),
        )
        if self.signed:
            return Synthesiser(conditioning, network, self.noise_width, _array(self.spread), seed)
        return Synthesiser(conditioning, (*network, LeakyRelu(0.0)), self.noise_width, None, seed)


def _array(tensor: Tensor) -> Floats:
    return tensor.numpy(force=True).copy()
