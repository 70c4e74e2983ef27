"""What labelled rows add to a model that starts from the prototypes."""

import math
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
    data, everything = task.data, np.arange(len(task.data.labels))
    bare = builder.build(data.prototypes)[:, 0]

    all_moves, contrasts = _moves(builder, data, everything), np.zeros_like(bare)
    if data.seen.sum() < 2 or not plan.logistic_rows:
        return Learned(all_moves, contrasts)
    folds = [MeasuredFold.of(data, split, LAYERS) for split in task.row_folds(plan.row_folds)]
    starts = [_start(builder, fold.split.source(data), fold) for fold in folds]
    seen_starts = [start[fold.split.kept] for fold, start in zip(folds, starts, strict=True)]
    choice = choose_seen_blend(data, folds, seen_starts, LAYERS, plan.logistic_rows, monitor) if folds else None
    blend = choice.blend if choice else SeenBlend(Logistic(uses_prototypes=True), share=1.0, scale=1.0)

    statistics, rows = (
        measure_classes(data.features, data.labels),
        some_rows(data.labels, everything, plan.logistic_rows),
    )
    logistic = logistic_head(blend.logistic, data, rows, statistics, LAYERS, monitor)
    logistic, start = _for_rows_less(-statistics.centre, logistic), (bare + all_moves)[data.seen]
    rows = rows[:: math.ceil(len(rows) / _MOST_COMPARED_ROWS)]
    points, labels = unit_rows(data.features[rows]), np.searchsorted(np.flatnonzero(data.seen), data.labels[rows])
    # The seen classes' scores keep their spread and their level, or those without rows could not compete with them.
    before = linear_scores(points, start)
    spread = max(linear_scores(points, logistic).std(axis=1).mean(), 1e-6)
    blend = replace(blend, scale=float(before.std(axis=1).mean() / spread))
    blend = replace(blend, shift=rival_shift(before, linear_scores(points, blend.mix(start, logistic)), labels))
    contrasts[data.seen] = blend.mix(start, logistic) - start
    if choice is None:
        return Learned(all_moves, contrasts)

    validation = []
    for fold, head, fold_logistic in zip(folds, starts, choice.logistic_heads, strict=True):
        head[fold.split.kept] = blend.mix(head[fold.split.kept], fold_logistic)
        validation.append(FoldScores(linear_scores(fold.rows, head), fold.split.kept[fold.labels], data.seen))
    return Learned(all_moves, contrasts, tuple(validation), (choice.candidate,))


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
