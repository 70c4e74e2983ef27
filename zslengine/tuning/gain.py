"""Whether tuning helps. Plain classifiers are fitted to each fold's vectors, and to the untuned ones."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zslengine.arrays import Floats, softmax
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import FoldScores, best_score_offset, best_temperature
from zslengine.evaluation.folds import Fold
from zslengine.methods.auto.blending import Blend
from zslengine.methods.auto.logistic import Logistic
from zslengine.methods.auto.seen_classes import fold_head
from zslengine.methods.closed_form.form import ClosedForm
from zslengine.methods.closed_form.search import MeasuredFold
from zslengine.model.layers import UnitLength
from zslengine.monitor import Monitor

_LAYERS = (UnitLength(),)
_MOST_ROWS = 12_000
_BEYOND_LUCK = 2  # standard errors


def before_and_after(data: TrainingData, folds: Sequence[Fold], monitor: Monitor) -> tuple[float, float]:
    """The mean probability that held-out rows give their own class, which is steadier than accuracy.

    Held-out classes count too, unless the seen ones clearly lose: nothing that new classes gain makes up for that.
    """
    untuned = [replace(fold, vectors=None) for fold in folds]
    before, after = (_among_seen(data, part, monitor) for part in (untuned, folds))
    change = after - before
    if change.mean() >= -_BEYOND_LUCK * change.std() / math.sqrt(len(change)):
        before, after = np.append(before, _with_unseen(data, untuned)), np.append(after, _with_unseen(data, folds))
    return float(before.mean()), float(after.mean())


def _among_seen(data: TrainingData, splits: Sequence[Fold], monitor: Monitor) -> Floats:
    logistic, scores = Logistic(uses_prototypes=True), []
    for fold in (MeasuredFold.of(data, split, _LAYERS) for split in splits if not len(split.held_out)):
        head = fold_head(logistic, data, fold, _MOST_ROWS // len(fold.seen), _LAYERS, monitor)
        scores.append(fold.scores(head[:, None]))
    return _own_probabilities(scores, 0)


def _with_unseen(data: TrainingData, splits: Sequence[Fold]) -> Floats:
    if not (folds := [MeasuredFold.of(data, split, _LAYERS) for split in splits if len(split.held_out)]):
        return np.empty(0)
    scores = Blend(ClosedForm.safe(shared_space=True)).scores(folds, [()] * len(folds))
    return _own_probabilities(scores, best_score_offset(scores))


def _own_probabilities(folds: Sequence[FoldScores], offset: float) -> Floats:
    temperature, parts = best_temperature(folds, offset, smoothed=True), []
    for fold in folds:
        probabilities = softmax((fold.scores + offset * ~fold.seen) / temperature)
        parts.append(probabilities[np.arange(len(fold.labels)), fold.labels])
    return np.concatenate(parts)
