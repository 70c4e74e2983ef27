"""Training rows, resident on the device, and uniform draws from them."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from zslengine.arrays import Floats, Indexes
from zslengine.methods.closed_form.means import regression_of_means
from zslengine.methods.neural.parts import noise_like
from zslengine.methods.task import Task


@dataclass(frozen=True)
class Batch:
    """Every tensor starts with the axes steps x rows. A row's label is `share` of one class and the rest of another."""

    rows: Tensor
    prototypes: Tensor
    labels: Tensor  # two for each row
    share: Tensor

    def step(self, index: int) -> "Batch":
        return Batch(self.rows[index], self.prototypes[index], self.labels[index], self.share[index])


class Batches:
    """`labels` are positions in `prototypes`. Mixed and shifted rows are made as they are drawn, to take no memory."""

    def __init__(
        self, task: Task, rows: Floats, labels: Indexes, prototypes: Floats, prototype_noise: float, signed: bool = True
    ) -> None:
        mixed, shifted, to_device = task.mixed_rows, task.shifted_rows, partial(torch.as_tensor, device=task.device)
        # HarS and LSA both lean on it.
        self.regression_of_means = cache(partial(regression_of_means, rows, labels, task.data.prototypes))
        has_rows = np.isin(np.arange(len(prototypes)), labels)
        pairs, shares = _twice(np.arange(len(rows))), np.ones(len(rows), np.float32)
        if mixed is not None:
            pairs = np.concatenate([pairs, np.column_stack([mixed.first, mixed.second])])
            shares = np.concatenate([shares, mixed.share])
        targets, self._means, self._signed = labels[pairs], None, signed
        if shifted is not None:
            needed = ~has_rows[shifted.labels]  # a pseudo-labelled class has better rows
            pairs = np.concatenate([pairs, _twice(shifted.rows[needed])])
            targets = np.concatenate([targets, _twice(shifted.labels[needed])])
            shares = np.concatenate([shares, np.ones(needed.sum(), np.float32)])
            self._means = to_device(self.regression_of_means()[0])
        self.rows, self.labels, self.prototypes = map(to_device, (rows, labels, prototypes))
        self._pairs, self._targets, self._shares = map(to_device, (pairs, targets, shares[:, None]))
        # Noise makes what is learned from a class generalise, but a pseudo-labelled class should be learned exactly.
        self._noisy = to_device(task.data.seen | ~has_rows)
        self._noise = prototype_noise / prototypes.shape[1] ** 0.5

    def __len__(self) -> int:
        return len(self._pairs)

    @property
    def widths(self) -> tuple[int, int]:
        """Return the width of a row, and that of a prototype."""
        return self.rows.shape[1], self.prototypes.shape[1]

    def draw(self, steps: int, size: int, random: torch.Generator) -> Batch:
        picks = torch.randint(len(self), (steps, size), generator=random, device=random.device)
        pairs, labels, share = self._pairs[picks], self._targets[picks], self._shares[picks]
        exact = self.mixed_prototypes(labels, share)
        prototypes = torch.where(self._noisy[labels[..., :1]], self.with_noise(exact, random), exact)
        rows = _mix(self.rows, pairs, share)
        if self._means is not None:
            rows += self._means[labels[..., 0]] - self._means[self.labels[pairs[..., 0]]]
            rows = rows if self._signed else rows.relu_()
        return Batch(rows, prototypes, labels, share)

    def mixed_prototypes(self, labels: Tensor, share: Tensor) -> Tensor:
        return _mix(self.prototypes, labels, share)

    def with_noise(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        return prototypes.add(noise_like(prototypes, random), alpha=self._noise) if self._noise else prototypes


def mixed_cross_entropy(logits: Tensor, labels: Tensor, share: Tensor) -> Tensor:
    """Return each row's loss."""
    both = logits.log_softmax(dim=-1).gather(-1, labels)
    return -torch.lerp(both[..., 1], both[..., 0], share[..., 0])


def _twice(values: Indexes) -> Indexes:
    return np.column_stack([values, values])


def _mix(table: Tensor, pairs: Tensor, share: Tensor) -> Tensor:
    both = torch.nn.functional.embedding(pairs, table)
    return torch.lerp(both[..., 1, :], both[..., 0, :], share)
