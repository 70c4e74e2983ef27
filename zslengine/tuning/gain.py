"""Whether tuning helps. Plain classifiers are fitted to each fold's vectors, and to the untuned ones."""

import math
from collections.abc import Sequence

from zslengine.data import TrainingData
from zslengine.evaluation.calibration import FoldScores, best_score_offset, best_temperature, log_loss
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


def probability_of_truth(data: TrainingData, folds: Sequence[Fold], monitor: Monitor) -> float:
    """The geometric mean of the probability that held-out rows give their class. It is steadier than accuracy."""
    losses = [_loss([_among_seen(data, fold, monitor) for fold in folds if not len(fold.held_out)], 0)]
    by_classes = [MeasuredFold.of(data, fold, _LAYERS) for fold in folds if len(fold.held_out)]
    if by_classes and not data.seen.all():
        scores = Blend(ClosedForm.safe(shared_space=True)).scores(by_classes, [()] * len(by_classes))
        losses.append(_loss(scores, best_score_offset(scores)))
    return math.exp(-sum(losses) / len(losses))


def _among_seen(data: TrainingData, split: Fold, monitor: Monitor) -> FoldScores:
    fold = MeasuredFold.of(data, split, _LAYERS)
    head = fold_head(Logistic(uses_prototypes=True), data, fold, _MOST_ROWS // len(split.kept), _LAYERS, monitor)
    return fold.scores(head[:, None])


def _loss(folds: Sequence[FoldScores], offset: float) -> float:
    shifted = [FoldScores(fold.scores + offset * ~fold.seen, fold.labels, fold.seen) for fold in folds]
    total = log_loss(shifted, best_temperature(folds, offset, smoothed=True), smoothed=True)
    return total / sum(float(fold.weights.sum()) for fold in folds) * len(folds)
