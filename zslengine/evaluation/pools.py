"""A model's predictions for a pool of unlabelled rows, and the hardness metrics that count them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, blocks, log_sum_exp, softmax, top_columns
from zslengine.evaluation.hardness import MOST_CONFUSERS, Ranking, rank
from zslengine.model.classes import linear_scores
from zslengine.model.layers import forward_in_blocks
from zslengine.model.model import Model
from zslengine.model.records.mahalanobis import discriminant_head

_K_MEANS_ROUNDS = 10


@dataclass(frozen=True)
class PoolPredictions:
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
        """Return, for each of these classes, the rows that score highest for it."""
        columns = np.searchsorted(np.flatnonzero(self.candidates), labels)
        scores = np.concatenate([logits[:, columns] - log_sum_exp(logits)[:, None] for _, logits in self._logits()])
        return np.argsort(-scores, axis=0, kind="stable")[:count].T

    def seen_margins(self) -> Floats:
        """Return by how much each row's best seen class leads its best unseen one."""
        seen = self.model.classes.seen[self.candidates]
        margins = [logits[:, seen].max(axis=1) - logits[:, ~seen].max(axis=1) for _, logits in self._logits()]
        return np.concatenate(margins)

    def likeliest_classes(self, count: int) -> tuple[Indexes, Floats]:
        """Return each row's best classes in order, and their probabilities."""
        columns, shares = [], []
        for _, logits in self._logits():
            columns.append(top_columns(logits, min(count, logits.shape[1])))
            shares.append(np.take_along_axis(softmax(logits), columns[-1], axis=1))
        return np.flatnonzero(self.candidates)[np.concatenate(columns)], np.concatenate(shares)

    def confusions(self) -> dict[int, dict[int, float]]:
        """For each pair of classes, sum the second one's probability over the rows in which they are the best two."""
        shared = defaultdict[int, dict[int, float]](lambda: defaultdict(float))
        if self.candidates.sum() > 1:
            pairs, shares = self.likeliest_classes(2)
            for (first, second), doubt in zip(pairs.tolist(), shares[:, 1].tolist(), strict=True):
                shared[first][second] += doubt
                shared[second][first] += doubt
        return shared

    def estimated_priors(self, points: Floats) -> Floats:
        """Run k-means on the pool's `points` from the model's class centres, and return the smoothed shares."""
        count = int(self.candidates.sum())
        sums, sizes = np.zeros((count, points.shape[1])), np.zeros(count)
        for block, logits in self._logits():
            shares = softmax(logits.astype(np.float64))
            sums += shares.T @ points[block]
            sizes += shares.sum(axis=0)
        centres = sums / np.maximum(sizes, 1e-300)[:, None]
        for _ in range(_K_MEANS_ROUNDS):
            head = discriminant_head(centres, centres)
            scores = (linear_scores(points[block], head) for block in blocks(len(points), count))
            nearest = np.concatenate([part.argmax(axis=1) for part in scores])
            sums, sizes = np.zeros_like(sums), np.bincount(nearest, minlength=count).astype(float)
            np.add.at(sums, nearest, points)
            centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
        priors = np.zeros(len(self.candidates))
        priors[self.candidates] = (sizes + 1) / (len(points) + count)
        return priors

    def _logits(self) -> Iterator[tuple[slice, Floats]]:
        for block in blocks(len(self.pool), max(self.pool.shape[1], len(self.candidates))):
            yield block, self.model.logits(self.pool[block], self.candidates)


def rank_by_frequency(model: Model, pool: Floats, pool_is_unseen: bool, normalised: bool) -> Ranking:
    """Rank unseen classes by their predicted rows (CF) or, if `normalised`, by those over their priors (PnCF)."""
    names, unseen = model.classes.names, np.flatnonzero(~model.classes.seen)
    metric = "pncf" if normalised else "cf"
    if len(unseen) == 0:
        return Ranking(metric, ())
    predictions = PoolPredictions(model, pool, model.classes.in_scope("unseen" if pool_is_unseen else "all"))
    scores, shared = predictions.counts[unseen].astype(float), predictions.confusions()
    if normalised:
        scores /= predictions.estimated_priors(forward_in_blocks(model.core.trunk, pool))[unseen]
    rivals = (nlargest(MOST_CONFUSERS, shared[label], key=shared[label].__getitem__) for label in unseen.tolist())
    confusers = [[names[rival] for rival in nearest] for nearest in rivals]
    return rank(metric, [names[label] for label in unseen], scores, None, confusers)
