"""Blends logistic regression into the seen classes of the closed form, and keeps the unseen classes in balance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zslengine.arrays import Floats
from zslengine.evaluation.calibration import FoldScores, best_score_offset, expected_metrics
from zslengine.evaluation.folds import some_rows
from zslengine.methods.auto.blending import FittedBlend
from zslengine.methods.auto.choosing import Choice
from zslengine.methods.auto.plan import Plan
from zslengine.methods.auto.seen_classes import SeenBlend, choose_seen_blend, fold_head, held_out_scores, logistic_head
from zslengine.methods.closed_form.search import MeasuredFold
from zslengine.methods.task import Candidate, Task
from zslengine.monitor import Monitor

_GAINS = (1.0, 1.3, 1.7, 2.2)
_PARTS_OF_THE_SHARE = (1.0, 0.6, 0.3, 0.0)
_LEAST_GAIN = 0.2  # in points of H and of the seen classes' accuracy together
_NO_UNSEEN = -1e30  # with this offset, no unseen class is picked


@dataclass(frozen=True)
class Discriminated:
    fitted: FittedBlend  # on all the data
    by_fold: Sequence[FittedBlend]  # on each fold of held-out classes
    validation: Sequence[FoldScores] = ()  # held-out rows, scored among all the seen classes
    candidates: tuple[Candidate, ...] = ()


def discriminate(
    task: Task, plan: Plan, choice: Choice, fitted: FittedBlend, by_fold: Sequence[FittedBlend], monitor: Monitor
) -> Discriminated:
    data, layers = task.data, choice.layers
    folds = [MeasuredFold.of(data, split, layers) for split in task.row_folds(plan.row_folds)]
    if not folds:
        return Discriminated(fitted, by_fold)
    closed_form = replace(choice.blend, weights=choice.blend.weights[:1])  # the networks score no seen class
    starts = [fit.records[:, 0] for fit in closed_form.fit_folds(folds, [()] * len(folds))]
    if not plan.logistic_rows:
        return Discriminated(fitted, by_fold, held_out_scores(folds, starts))
    seen = choose_seen_blend(data, folds, starts, layers, plan.logistic_rows, monitor.stage("choosing", 0, 0.4))
    if not seen.blend.share:
        return Discriminated(fitted, by_fold, held_out_scores(folds, starts), (seen.candidate,))

    fits, heads = [*by_fold, fitted], list[Floats]()
    for fold in choice.folds:
        heads.append(fold_head(seen.blend.logistic, data, fold, plan.logistic_rows, layers, monitor))
        monitor.stage("fitting", 0.4, 1).report(len(heads), len(fits))
    rows = some_rows(data.labels, np.arange(len(data.labels)), plan.logistic_rows)
    heads.append(logistic_head(seen.blend.logistic, data, rows, fitted.statistics, layers, monitor))
    blend = _balanced(seen.blend, choice.folds, by_fold, heads[:-1]) if by_fold else seen.blend
    *by_fold, fitted = (_with_logistic(fit, blend, head) for fit, head in zip(fits, heads, strict=True))
    scores = held_out_scores(folds, list(map(blend.mix, starts, seen.logistic_heads)))
    return Discriminated(fitted, by_fold, scores, (replace(seen.candidate, weight=blend.share),))


def _balanced(
    blend: SeenBlend, folds: Sequence[MeasuredFold], by_fold: Sequence[FittedBlend], heads: Sequence[Floats]
) -> SeenBlend:
    """Scale the seen classes for the best H, and take less logistic regression if it costs more H than it gains them.

    Then shift them so that the offset stays the closed form's: a class that gets examples later moves to a record of
    the closed form, and gives up just that offset.
    """

    def judged(tried: SeenBlend) -> tuple[float, float]:
        parts = zip(folds, by_fold, heads, strict=True)
        scores = [fold.scores(_with_logistic(fit, tried, head).records) for fold, fit, head in parts]
        offset = best_score_offset(scores)
        return offset, (expected_metrics(scores, offset).h or 0.0) + (expected_metrics(scores, _NO_UNSEEN).s or 0.0)

    plain_offset, best, best_figure = judged(replace(blend, share=0.0))[0], blend, -1.0
    for part in _PARTS_OF_THE_SHARE:
        tried = [replace(blend, share=round(part * blend.share, 2), gain=gain) for gain in (_GAINS if part else [1.0])]
        (offset, figure), scaled = max(zip(map(judged, tried), tried, strict=True), key=lambda pair: pair[0][1])
        if figure <= best_figure + _LEAST_GAIN:
            break
        best, best_figure = replace(scaled, shift=plain_offset - offset), figure
    return best


def _with_logistic(fit: FittedBlend, blend: SeenBlend, logistic: Floats) -> FittedBlend:
    records = fit.records.copy()
    widened = np.insert(logistic, [-1] * (records.shape[2] - logistic.shape[1]), 0, axis=1)  # for networks' columns
    records[fit.seen, 0] = blend.mix(records[fit.seen, 0], widened)
    return replace(fit, records=records)
