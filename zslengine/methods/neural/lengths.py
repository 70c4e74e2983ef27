"""Chooses how long the network and the final softmax train, on held-out seen classes."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from zslengine.arrays import Floats, Indexes, Mask
from zslengine.evaluation.calibration import FoldScores, best_score_offset, expected_metrics
from zslengine.evaluation.metrics import balanced_accuracy
from zslengine.methods.neural.heads import Heads
from zslengine.methods.neural.learner import FrozenNetwork, Learner
from zslengine.model.classes import linear_scores
from zslengine.model.layers import TrunkLayer, forward_in_blocks
from zslengine.model.records.mahalanobis import discriminant_head
from zslengine.monitor import Monitor

SAFE_CLASSIFIER_EPOCHS = 32
_CLASSIFIER_EPOCHS = (4, 8, 16, 32, 64, 128, 256, 512)
_DOUBLINGS_WITHOUT_GAIN = 2
_FEWEST_STEPS_WITHOUT_GAIN = 400  # a network may start with a long stretch at chance
_ROWS_FOR_A_MEAN = 64


@dataclass(frozen=True)
class HeldOut:
    """Rows that the network does not train on, of its seen classes and of those that play the unseen."""

    rows: Floats
    labels: Indexes
    seen: Mask

    def through(self, trunk: tuple[TrunkLayer, ...]) -> "HeldOut":
        return HeldOut(forward_in_blocks(trunk, self.rows), self.labels, self.seen)

    def scores(self, records: Floats) -> FoldScores:
        return FoldScores(linear_scores(self.rows, records[:, 0]), self.labels, self.seen)

    def nearest_mean_t1(self, frozen: FrozenNetwork, prototypes: Floats) -> float:
        """Judge a network by its classes' means, since a final classifier would cost more than an epoch."""
        unseen, rows = np.flatnonzero(~self.seen), ~self.seen[self.labels]
        means = frozen.synthesiser.means(prototypes[unseen], _ROWS_FOR_A_MEAN)
        scores = linear_scores(forward_in_blocks(frozen.trunk, self.rows[rows]), discriminant_head(means, means))
        return 100 * balanced_accuracy(self.labels[rows], unseen[scores.argmax(axis=1)] == self.labels[rows])


class EarlyStopping(nn.Module):
    """Keeps the best epoch's network. As a part of the learner, it is in every checkpoint."""

    best: Tensor  # the epoch, counted from 1, and its score

    def __init__(self, learner: Learner, held_out: HeldOut, iterations: int) -> None:
        super().__init__()
        self._setup, self._held_out = learner.setup, held_out
        self._patience = max(_FEWEST_STEPS_WITHOUT_GAIN / iterations, 2)
        self.network = copy.deepcopy(learner.result)
        self.register_buffer("best", torch.tensor([0.0, -1.0]))

    @property
    def best_epoch(self) -> int:
        return int(self.best[0])

    def watch(self, learner: Learner, epochs_done: int) -> float:
        """Return the epoch's score."""
        task = self._setup.task
        score = self._held_out.nearest_mean_t1(
            learner.result.frozen(self._setup.space, task.seed), task.data.prototypes
        )
        if np.float32(score) > self.best[1].item():
            self.best = torch.tensor([epochs_done, score], dtype=torch.float32)
            self.network.load_state_dict(learner.result.state_dict())
        return score

    def is_over(self, epochs_done: int) -> bool:
        """A slow learner gets more patience."""
        return epochs_done - self.best_epoch >= max(self._patience, self.best_epoch / 4)


def best_classifier(fit: Callable[[int, Monitor], Heads], held_out: HeldOut, monitor: Monitor) -> tuple[int, Heads]:
    """Double the softmax's epochs for as long as that raises the sum of T1 and H."""
    tried: list[tuple[float, int, Heads]] = []
    for place, epochs in enumerate(_CLASSIFIER_EPOCHS):
        share = 1 / len(_CLASSIFIER_EPOCHS)
        heads = fit(epochs, monitor.stage(f"of {epochs} epochs", place * share, (place + 1) * share))
        scores = [held_out.scores(heads.records)]
        metrics = expected_metrics(scores, best_score_offset(scores))
        tried.append(((metrics.t1 or 0.0) + (metrics.h or 0.0), epochs, heads))
        best = max(tried, key=lambda trial: trial[0])
        if place - _CLASSIFIER_EPOCHS.index(best[1]) >= _DOUBLINGS_WITHOUT_GAIN:
            break
    return best[1:]
