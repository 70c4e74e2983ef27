"""An oracle's view of training: T1 on the test rows after every epoch. No default may be chosen from it."""

from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.boosts.conditions import Problem
from zslengine import Monitor, train
from zslengine.evaluation.metrics import balanced_accuracy
from zslengine.methods.neural import pipeline
from zslengine.methods.neural.heads import fit_softmax
from zslengine.methods.neural.learner import Learner, Network
from zslengine.methods.neural.loop import run_epochs
from zslengine.methods.presets import VALIDATED
from zslengine.model.classes import linear_scores
from zslengine.model.layers import forward_in_blocks

# A small final softmax, since one is fitted twice an epoch. The one that training ends with is never read.
_ROWS_A_CLASS, _EPOCHS, _RATE, _BATCH_SIZE = 60, 25, 3e-3, 256
_NO_FINAL_SOFTMAX = {"synthetic_rows": 1, "zsl_synthetic_rows": 1, "classifier_epochs": 1}


@dataclass
class Curves:
    """T1 by epoch. It takes the place of early stopping, and never stops."""

    problem: Problem
    latest: list[float] = field(default_factory=list)  # with each epoch's own weights, as the papers have them
    averaged: list[float] = field(default_factory=list)

    def is_over(self, epochs_done: int) -> bool:
        return False

    def watch(self, learner: Learner, epochs_done: int) -> float:
        self.latest.append(self._t1(learner, learner.network))
        self.averaged.append(self._t1(learner, learner.result))
        return self.averaged[-1]

    def _t1(self, learner: Learner, network: Network) -> float:
        setup, data = learner.setup, self.problem.data
        frozen, unseen = network.frozen(setup.space, setup.task.seed), np.flatnonzero(~data.seen)
        made = np.concatenate([frozen.synthesiser.rows(data.prototypes[label], _ROWS_A_CLASS) for label in unseen])
        targets = np.arange(len(unseen)).repeat(_ROWS_A_CLASS)
        head = fit_softmax(made, targets, _EPOCHS, _RATE, _BATCH_SIZE, setup.task, Monitor())[0]
        scored = ~data.seen[self.problem.test_labels]
        rows = forward_in_blocks((*setup.space.trunk, *frozen.trunk), self.problem.test_rows[scored])
        labels = self.problem.test_labels[scored]
        return 100 * balanced_accuracy(labels, unseen[linear_scores(rows, head).argmax(axis=1)] == labels)


def curves_of(problem: Problem, method: str, settings: dict[str, Any]) -> Curves:
    """Train under the preset `validated`. `settings` must leave nothing for validation to choose."""
    curves = Curves(problem)
    with patch.object(pipeline, "run_epochs", lambda *arguments: run_epochs(*arguments[:-1], stopping=curves)):  # type: ignore
        train(problem.data, method, preset=VALIDATED, settings=settings | _NO_FINAL_SOFTMAX, seed=problem.seed)
    return curves
