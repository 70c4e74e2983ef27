"""The pieces that networks are made of. None touches torch's global random state."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.methods.neural.products import LARGE_WEIGHT, Weighted, WeightGradient
from zslengine.model.layers import Dense

SLOPE = 0.2
_INITIAL_DEVIATION = 0.02


class Affine(Weighted):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: Tensor) -> Tensor:
        if self.weight.numel() < LARGE_WEIGHT:
            return functional.linear(rows, self.weight, self.bias)
        rows = self.narrowed(rows)
        outputs = functional.linear(rows, self.operand(self.weight)) + self.bias
        if not torch.is_grad_enabled():
            return outputs
        return outputs + WeightGradient.apply(self.weight, rows.detach(), self)  # type: ignore[no-untyped-call]

    def frozen(self) -> Dense:
        """On the CPU, the result shares this layer's memory."""
        return Dense(self.weight.numpy(force=True), self.bias.numpy(force=True))


def leaky(rows: Tensor) -> Tensor:
    return functional.leaky_relu_(rows, SLOPE)


def noise_like(rows: Tensor, random: torch.Generator, width: int | None = None) -> Tensor:
    return rows.new_empty(*rows.shape[:-1], rows.shape[-1] if width is None else width).normal_(generator=random)


def draw(values: Tensor, shape: tuple[int, ...], random: torch.Generator) -> Tensor:
    """Pick along the first axis of `values`, uniformly and with replacement."""
    return values[torch.randint(len(values), shape, generator=random, device=random.device)]


def divergence_from_prior(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return a VAE's KL term, summed over columns, averaged over rows."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=-1).mean()


def mean_and_log_variance(outputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_variance = outputs.chunk(2, dim=-1)
    return mean, log_variance.clamp(max=30)  # its exponential must not overflow


def initialise_as_gan(module: nn.Module, random: torch.Generator) -> None:
    for name, parameter in module.named_parameters():
        if name.endswith("weight"):
            nn.init.normal_(parameter, std=_INITIAL_DEVIATION, generator=random)


def initialise_by_fan_in(layers: Iterable[Affine], random: torch.Generator) -> None:
    for layer in layers:
        bound = layer.weight.shape[1] ** -0.5
        for parameter in layer.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=random)


def adam(parameters: Iterable[Tensor], rate: float, momentum: float = 0.5) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, lr=rate, betas=(momentum, 0.999), fused=True)


def descend(loss: Tensor, *optimizers: torch.optim.Optimizer) -> None:
    """Take one step. Gradients are computed for these optimizers' parameters alone."""
    parameters = [tensor for optimizer in optimizers for group in optimizer.param_groups for tensor in group["params"]]
    for parameter in parameters:
        parameter.grad = None
    loss.backward(inputs=[parameter for parameter in parameters if parameter.requires_grad])
    for optimizer in optimizers:
        optimizer.step()
