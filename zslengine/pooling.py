"""What a model makes of a pool of unlabelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, blocks, log_sum_exp, softmax
from zslengine.classes import linear_scores
from zslengine.encoders.regression import discriminant_rows
from zslengine.model import Model

_K_MEANS_ROUNDS = 10


@dataclass(frozen=True)
class PoolReading:
    """`candidates` are the classes that the pool may hold. Classes are numbered as in the model."""

    model: Model
    pool: Floats
    candidates: Mask

    @cached_property
    def labels(self) -> Indexes:
        best = np.concatenate([logits.argmax(axis=1) for _, logits in self._logits()])
        return np.flatnonzero(self.candidates)[best]

    @property
    def counts(self) -> Indexes:
        return np.bincount(self.labels, minlength=len(self.candidates))

    def likeliest_rows(self, labels: Indexes, count: int) -> Indexes:
        """For each of the classes, the rows that score highest for it."""
        columns = np.searchsorted(np.flatnonzero(self.candidates), labels)
        scores = np.concatenate([logits[:, columns] - log_sum_exp(logits)[:, None] for _, logits in self._logits()])
        return np.argsort(-scores, axis=0, kind="stable")[:count].T

    def seen_margins(self) -> Floats:
        """By how much each row's best seen class leads its best unseen one."""
        seen = self.model.classes.seen[self.candidates]
        return np.concatenate(
            [logits[:, seen].max(axis=1) - logits[:, ~seen].max(axis=1) for _, logits in self._logits()]
        )

    def estimated_priors(self, points: Floats) -> Floats:
        """Smoothed cluster shares, from k-means on the pool's `points`, started at the model's class centres."""
        count = int(self.candidates.sum())
        sums, sizes = np.zeros((count, points.shape[1])), np.zeros(count)
        for block, logits in self._logits():
            shares = softmax(logits.astype(np.float64))
            sums += shares.T @ points[block]
            sizes += shares.sum(axis=0)
        centres = sums / np.maximum(sizes, 1e-300)[:, None]
        for _ in range(_K_MEANS_ROUNDS):
            head = discriminant_rows(centres, centres)
            nearest = np.concatenate(
                [linear_scores(points[block], head).argmax(axis=1) for block in blocks(len(points), count)]
            )
            sums, sizes = np.zeros_like(sums), np.bincount(nearest, minlength=count).astype(float)
            np.add.at(sums, nearest, points)
            centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
        priors = np.zeros(len(self.candidates))
        priors[self.candidates] = (sizes + 1) / (len(points) + count)
        return priors

    def _logits(self) -> Iterator[tuple[slice, Floats]]:
        for block in blocks(len(self.pool), max(self.pool.shape[1], len(self.candidates))):
            yield block, self.model.logits(self.pool[block], self.candidates)
