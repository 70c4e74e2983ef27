"""Training rows, resident on the device, and uniform draws from them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from zslengine.arrays import Floats, Indexes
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

    def cross_entropy(self, logits: Tensor) -> Tensor:
        return mixed_cross_entropy(logits, self.labels, self.share)


class Batches:
    """`labels` are positions in `prototypes`. Mixed rows are made as they are drawn, so they take no memory."""

    def __init__(self, task: Task, rows: Floats, labels: Indexes, prototypes: Floats, prototype_noise: float) -> None:
        mixed, device = task.mixed_rows, task.device
        pairs, shares = np.arange(len(rows)).repeat(2).reshape(-1, 2), np.ones(len(rows), np.float32)
        if mixed is not None:
            pairs = np.concatenate([pairs, np.column_stack([mixed.first, mixed.second])])
            shares = np.concatenate([shares, mixed.share])
        self.rows, self.labels, self.prototypes, self._pairs, self._shares = (
            torch.as_tensor(array, device=device) for array in (rows, labels, prototypes, pairs, shares[:, None])
        )
        self._seen = torch.as_tensor(task.data.seen, device=device)
        self._noise = prototype_noise / prototypes.shape[1] ** 0.5

    def __len__(self) -> int:
        return len(self._pairs)

    @property
    def widths(self) -> tuple[int, int]:
        """Return the width of a row, and that of a prototype."""
        return self.rows.shape[1], self.prototypes.shape[1]

    def draw(self, steps: int, size: int, random: torch.Generator) -> Batch:
        picks = torch.randint(len(self), (steps, size), generator=random, device=random.device)
        pairs, share = self._pairs[picks], self._shares[picks]
        labels = self.labels[pairs]
        exact = self.mixed_prototypes(labels, share)
        # Noise makes what is learned from a seen class generalise. A pseudo-labelled class should be learned exactly.
        prototypes = torch.where(self._seen[labels[..., :1]], self.with_noise(exact, random), exact)
        return Batch(_mix(self.rows, pairs, share), prototypes, labels, share)

    def mixed_prototypes(self, labels: Tensor, share: Tensor) -> Tensor:
        return _mix(self.prototypes, labels, share)

    def with_noise(self, prototypes: Tensor, random: torch.Generator) -> Tensor:
        return prototypes.add(noise_like(prototypes, random), alpha=self._noise) if self._noise else prototypes


def mixed_cross_entropy(logits: Tensor, labels: Tensor, share: Tensor) -> Tensor:
    both = logits.log_softmax(dim=-1).gather(-1, labels)
    return -torch.lerp(both[..., 1:], both[..., :1], share).mean()


def _mix(table: Tensor, pairs: Tensor, share: Tensor) -> Tensor:
    both = torch.nn.functional.embedding(pairs, table)
    return torch.lerp(both[..., 1, :], both[..., 0, :], share)
