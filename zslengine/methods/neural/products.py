"""Matrix products with large weights, which take nearly all of a network's time at the papers' size."""

from typing import Any

import torch
from torch import Tensor, nn

LARGE_WEIGHT = 1 << 20


class Weighted(nn.Module):
    """A module whose products may run in a narrower type than that of its weights and their gradients.

    It keeps its buffers for the whole run, because tens of megabytes of fresh pages cost more than a product.
    """

    def __init__(self) -> None:
        super().__init__()
        self.product_type: torch.dtype | None = None  # None means the weights' own
        self._kept: dict[tuple[str, torch.Size, torch.dtype], Tensor] = {}

    def narrowed(self, values: Tensor) -> Tensor:
        return values.to(self.product_type or values.dtype)

    def operand(self, weight: Tensor) -> Tensor:
        """Return the weight for use in a product. Autograd does not follow it."""
        if self.product_type is None:
            return weight.detach()
        rounded = self._buffer(f"weight {id(weight)}", weight, self.product_type)
        rounded.data.copy_(weight.detach())  # autograd may hold it from an earlier call, when it had the same values
        return rounded

    def write_gradient(self, weight: Tensor, signals: Tensor, rows: Tensor, add: bool = False) -> Tensor:
        """`signals` are the gradients of the weight's outputs, and `rows` its inputs."""
        gradient = weight.grad = self._buffer(f"gradient {id(weight)}", weight, weight.dtype)
        if self.product_type is None:
            return gradient.addmm_(signals.T, rows) if add else torch.mm(signals.T, rows, out=gradient)
        product = self._buffer("product", weight, self.product_type)
        torch.mm(self.narrowed(signals).T, self.narrowed(rows), out=product)
        return gradient.add_(product) if add else gradient.copy_(product)

    def _buffer(self, name: str, like: Tensor, dtype: torch.dtype) -> Tensor:
        if (key := (name, like.shape, dtype)) not in self._kept:
            self._kept[key] = torch.empty_like(like, dtype=dtype)
        return self._kept[key]


class WeightGradient(torch.autograd.Function):
    """Returns zeros, to add to a product. Its backward pass has the module write the weight's gradient."""

    @staticmethod
    def forward(context: Any, weight: Tensor, rows: Tensor, module: Weighted) -> Tensor:
        context.parts = weight, rows, module
        return weight.new_zeros(()).expand(*rows.shape[:-1], len(weight))

    @staticmethod
    def backward(context: Any, *signals: Tensor) -> tuple[None, None, None]:
        weight, rows, module = context.parts
        module.write_gradient(weight, signals[0].flatten(end_dim=-2), rows.flatten(end_dim=-2), weight.grad is not None)
        return None, None, None


def has_bfloat16(device: str) -> bool:
    """Other processors would only emulate it, and a GPU uses TF32."""
    return device == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def use_bfloat16(network: nn.Module) -> None:
    """Small products stay as they are, since they would spend on rounding what they gained."""
    for module in network.modules():
        if isinstance(module, Weighted) and max(weight.numel() for weight in module.parameters()) >= LARGE_WEIGHT:
            module.product_type = torch.bfloat16
