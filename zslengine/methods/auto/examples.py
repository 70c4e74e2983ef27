"""What labelled rows add to a model that starts from the prototypes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zslengine.arrays import Floats, Indexes, unit_rows
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import FoldScores
from zslengine.evaluation.folds import rows_by_class, some_rows
from zslengine.methods.auto.logistic import Logistic, rival_shift
from zslengine.methods.auto.plan import Plan
from zslengine.methods.auto.seen_classes import SeenBlend, choose_seen_blend, logistic_head
from zslengine.methods.closed_form.search import MeasuredFold
from zslengine.methods.covariance import measure_classes
from zslengine.methods.task import Candidate, Task
from zslengine.model.classes import linear_scores
from zslengine.model.layers import UnitLength
from zslengine.model.records.cosine import CosineBuilder
from zslengine.monitor import Monitor

LAYERS = (UnitLength(),)
PRIOR_COUNT = 2.0  # how many examples a prototype is worth
_MOST_COMPARED_ROWS = 2000


@dataclass(frozen=True)
class Learned:
    """Two heads, to be added to that of the prototypes."""

    moves: Floats  # of each class towards its examples, just as after training
    contrasts: Floats  # what logistic regression finds between the seen classes, beyond that
    validation: tuple[FoldScores, ...] = ()  # held-out rows, scored among all classes
    candidates: tuple[Candidate, ...] = ()


def learn_from_examples(builder: CosineBuilder, task: Task, plan: Plan, monitor: Monitor) -> Learned:
    data = task.data
    moves = _moves(builder, data, np.arange(len(data.labels)))
    folds = [MeasuredFold.of(data, split, LAYERS) for split in task.row_folds(plan.row_folds)]
    heads, contrasts = [_start(builder, fold.split.source(data), fold) for fold in folds], np.zeros_like(moves)
    if data.seen.sum() < 2 or not plan.logistic_rows:
        return Learned(moves, contrasts, _validation(data, folds, heads))

    starts = [head[fold.split.kept] for fold, head in zip(folds, heads, strict=True)]
    choice = choose_seen_blend(data, folds, starts, LAYERS, plan.logistic_rows, monitor) if folds else None
    blend = choice.blend if choice else SeenBlend(Logistic(uses_prototypes=True), share=1.0, scale=1.0)
    statistics = measure_classes(data.features, data.labels)
    rows = some_rows(data.labels, np.arange(len(data.labels)), plan.logistic_rows)
    logistic = _for_rows_less(
        -statistics.centre, logistic_head(blend.logistic, data, rows, statistics, LAYERS, monitor)
    )
    start = (builder.build(data.prototypes)[:, 0] + moves)[data.seen]
    blend = _matched(blend, start, logistic, data, rows[:: math.ceil(len(rows) / _MOST_COMPARED_ROWS)])
    contrasts[data.seen] = blend.mix(start, logistic) - start
    if choice is None:
        return Learned(moves, contrasts)
    for fold, head, fold_logistic in zip(folds, heads, choice.logistic_heads, strict=True):
        head[fold.split.kept] = blend.mix(head[fold.split.kept], fold_logistic)
    return Learned(moves, contrasts, _validation(data, folds, heads), (choice.candidate,))


def _matched(blend: SeenBlend, start: Floats, logistic: Floats, data: TrainingData, rows: Indexes) -> SeenBlend:
    """The seen classes' scores keep their spread and their level, or those without rows could not compete with them."""
    points, labels = unit_rows(data.features[rows]), np.searchsorted(np.flatnonzero(data.seen), data.labels[rows])
    before = linear_scores(points, start)
    spread = max(linear_scores(points, logistic).std(axis=1).mean(), 1e-6)
    blend = replace(blend, scale=float(before.std(axis=1).mean() / spread))
    return replace(blend, shift=rival_shift(before, linear_scores(points, blend.mix(start, logistic)), labels))


def _validation(data: TrainingData, folds: Sequence[MeasuredFold], heads: Sequence[Floats]) -> tuple[FoldScores, ...]:
    scored = []
    for fold, head in zip(folds, heads, strict=True):
        classes = np.append(fold.split.kept, np.flatnonzero(~data.seen))
        scores = linear_scores(fold.rows, head[classes])
        scored.append(FoldScores(scores, fold.labels, data.seen[classes], (fold.split.seen_rows, classes)))
    return tuple(scored)


def _moves(builder: CosineBuilder, data: TrainingData, rows: Indexes) -> Floats:
    moved = np.zeros((len(data.prototypes), data.features.shape[1] + 1), np.float32)
    for label, members in rows_by_class(data.labels[rows]).items():
        share, examples = len(members) / (len(members) + PRIOR_COUNT), unit_rows(data.features[rows[members]])
        moved[label] = builder.move_record(moved[label], data.prototypes[label], examples, share)
    return moved


def _start(builder: CosineBuilder, data: TrainingData, fold: MeasuredFold) -> Floats:
    builder = replace(builder, centre=unit_rows(data.prototypes).mean(axis=0))
    head = builder.build(data.prototypes)[:, 0] + _moves(builder, data, fold.split.fit_rows)
    return _for_rows_less(fold.statistics.centre, head)


def _for_rows_less(centre: Floats, head: Floats) -> Floats:
    """Return the head that gives the same scores to rows from which `centre` has been taken."""
    return np.column_stack([head[:, :-1], head[:, -1] + head[:, :-1] @ centre])
