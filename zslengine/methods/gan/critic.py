"""The Wasserstein critic, trained without autograd.

For D(x, a) = w · LeakyReLU(Wx x + Wa a + b), the gradient penalty has a closed form. With m the activation's
slopes at the interpolate and u = m * w, the input gradient is g = u Wx, and the penalty adds uᵀq to the
gradient of Wx, where q = (2λ/B)(1 - 1/|g|) g.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.methods.neural.parts import SLOPE
from zslengine.methods.neural.products import Weighted

_SMALLEST_DIVISOR = 1e-12


class Critic(Weighted):
    """It has no output bias, because one would cancel in every loss."""

    def __init__(self, feature_width: int, prototype_width: int, hidden: int) -> None:
        super().__init__()
        self.feature_weight = nn.Parameter(torch.zeros(hidden, feature_width), requires_grad=False)
        self.prototype_weight = nn.Parameter(torch.zeros(hidden, prototype_width), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(hidden), requires_grad=False)
        self.output_weight = nn.Parameter(torch.zeros(hidden), requires_grad=False)

    def forward(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        """Return scores that autograd can follow back to `rows`, for the generator's step."""
        hidden = torch.addmm(self._condition(prototypes), self.narrowed(rows), self.operand(self.feature_weight).T)
        return functional.leaky_relu(hidden, SLOPE).to(rows.dtype) @ self.output_weight

    def train_on(
        self,
        real: Tensor,
        fake: Tensor,
        prototypes: Tensor,
        penalty_weight: Tensor,
        optimizer: torch.optim.Optimizer,
        random: torch.Generator,
        penalised: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Take a step for each batch along the first axis. Return the mean distance and the mean penalty."""
        mixes = real.new_empty(len(real), penalised or real.shape[1], 1).uniform_(generator=random)
        losses: list[Tensor] = []
        for batch in zip(real, fake, prototypes, mixes, strict=True):
            losses.extend(self.set_gradients(*batch, penalty_weight))
            optimizer.step()
        distance, penalty = torch.stack(losses).view(-1, 2).mean(dim=0)
        return distance, penalty

    @torch.no_grad()
    def set_gradients(
        self, real: Tensor, fake: Tensor, prototypes: Tensor, mix: Tensor, penalty_weight: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """Set each `grad` for the loss `penalty_weight * penalty - distance`, and return (distance, penalty).

        `mix` is a column: each interpolate's share of its real row. Rows past its length make further batches
        of that size, which add to the distance and have no penalty.
        """
        count, scored = len(mix), 2 * len(real)
        feature_weight = self.operand(self.feature_weight)
        inputs = self.narrowed(torch.cat([real, fake, fake[:count]]))  # the last part is overwritten with q
        hidden = inputs.new_empty(len(inputs), len(self.bias))
        pair = torch.mm(inputs[:scored], feature_weight.T, out=hidden[:scored]).unflatten(0, (2, -1))
        pair += self._condition(prototypes)
        torch.lerp(pair[1, :count], pair[0, :count], self.narrowed(mix), out=hidden[scored:])

        output_weight = self.output_weight.abs().clamp_min_(_SMALLEST_DIVISOR).copysign_(self.output_weight)
        signals = torch.ops.aten.leaky_relu_backward(
            self.narrowed(output_weight).expand_as(hidden), hidden, SLOPE, False
        )
        real_signals, fake_signals = signals[:scored].chunk(2)
        real_signals *= -1 / count
        fake_signals *= 1 / count
        distance = -(signals[:scored].flatten() * pair.flatten()).sum(dtype=real.dtype)

        input_gradient = (signals[scored:] @ feature_weight).to(real.dtype)
        norms = input_gradient.norm(dim=1, keepdim=True).clamp_min_(_SMALLEST_DIVISOR)
        inputs[scored:] = input_gradient * ((2 * penalty_weight / count) * (1 - 1 / norms))

        both = real_signals + fake_signals
        feature_gradient = self.write_gradient(self.feature_weight, signals, inputs)
        prototype_gradient = self.write_gradient(self.prototype_weight, both, prototypes)
        bias_gradient = self.bias.grad = both.sum(dim=0, dtype=real.dtype)
        # Scaling a unit's incoming weights changes D exactly as scaling its outgoing weight does, so
        # w * dw = <W, dW> for each unit. That gives dw without another matrix product.
        incoming = (
            _row_dots(self.feature_weight, feature_gradient)
            + _row_dots(self.prototype_weight, prototype_gradient)
            + self.bias * bias_gradient
        )
        self.output_weight.grad = incoming / output_weight
        return distance, (norms - 1).square_().mean()

    def _condition(self, prototypes: Tensor) -> Tensor:
        return torch.addmm(self.narrowed(self.bias), self.narrowed(prototypes), self.operand(self.prototype_weight).T)


def _row_dots(left: Tensor, right: Tensor) -> Tensor:
    return torch.bmm(left.unsqueeze(1), right.unsqueeze(1).mT).flatten()
