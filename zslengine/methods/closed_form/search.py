"""Chooses the closed form's settings by T1 on held-out seen classes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import FoldScores
from zslengine.evaluation.folds import Fold
from zslengine.evaluation.metrics import balanced_accuracy
from zslengine.methods.closed_form.form import ClosedForm
from zslengine.methods.covariance import ClassStatistics, measure_classes
from zslengine.model.classes import linear_scores
from zslengine.model.layers import TrunkLayer, forward_in_blocks

Changes = list[dict[str, Any]]  # alternative values for some of a closed form's settings


@dataclass(frozen=True)
class MeasuredFold:
    """A fold whose statistics are measured once, for all the settings that are tried on it."""

    split: Fold
    statistics: ClassStatistics
    prototypes: Floats  # of the fold's classes
    seen: Mask
    rows: Floats  # the trunk's output for the validation rows
    labels: Indexes

    @classmethod
    def of(cls, data: TrainingData, split: Fold, layers: Sequence[TrunkLayer]) -> "MeasuredFold":
        data = split.source(data)
        statistics = measure_classes(data.features, data.labels, split.fit_rows, layers)
        rows = forward_in_blocks(layers, data.features[split.validation_rows]) - statistics.centre
        seen = np.isin(split.classes, split.kept)
        return cls(split, statistics, data.prototypes[split.classes], seen, rows, split.validation_labels(data))

    @property
    def unseen_rows(self) -> slice:
        return slice(len(self.split.seen_rows), None)

    def scores(self, records: Floats, rows: slice | Mask = slice(None)) -> FoldScores:
        return FoldScores(linear_scores(self.rows[rows], records[:, 0]), self.labels[rows], self.seen)

    def unseen_accuracy(self, scores: Floats) -> float:
        """`scores` has a row for each of the unseen rows, and a column for each held-out class."""
        labels = self.labels[self.unseen_rows]
        return balanced_accuracy(labels, np.flatnonzero(~self.seen)[scores.argmax(axis=1)] == labels)


def held_out_t1(folds: Sequence[MeasuredFold], form: ClosedForm) -> float:
    def accuracy(fold: MeasuredFold) -> float:
        head = form.fit(fold.statistics, fold.prototypes[fold.seen]).head(fold.prototypes[~fold.seen])
        return fold.unseen_accuracy(linear_scores(fold.rows[fold.unseen_rows], head))

    return 100 * float(np.mean([accuracy(fold) for fold in folds]))


def grid(**values: Iterable[Any]) -> Changes:
    return [dict(zip(values, combination, strict=True)) for combination in product(*values.values())]


def climb(
    form: ClosedForm, groups: Iterable[Changes], t1: Callable[[ClosedForm], float], least_gain: float
) -> ClosedForm:
    """Take the best change of each group in turn, if it gains more than `least_gain`. The first of equals wins."""
    for group in groups:
        best = max((replace(form, **change) for change in group), key=t1, default=form)
        if t1(best) > t1(form) + least_gain:
            form = best
    return form
