"""`gaussian`, this project's own closed-form base. It runs in NumPy, on the CPU.

Every class is a Gaussian, and all share one covariance. A seen class's mean is measured, and an unseen class's mean
is regressed from its prototype. Given a pool, EM then moves the unseen means towards it.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from zslengine.arrays import Floats, Mask, blocks, softmax, unit_rows
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import calibrate
from zslengine.evaluation.folds import TOO_FEW_CLASSES, rows_by_class
from zslengine.methods.closed_form.em import run_em
from zslengine.methods.closed_form.form import ClosedForm
from zslengine.methods.closed_form.search import MeasuredFold, climb, grid, held_out_t1
from zslengine.methods.covariance import ClassStatistics, measure_classes
from zslengine.methods.settings import GaussianSettings
from zslengine.methods.task import Fit, PseudoLabels, Task
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.core import GZSL_HEAD, Calibration, Core
from zslengine.model.layers import UnitLength, centring
from zslengine.model.model import Model
from zslengine.model.records.regression import RegressionBuilder
from zslengine.monitor import Monitor

# The values to search. Each list starts with the safe value, which wins ties.
_REGRESSION: dict[str, tuple[Any, ...]] = {
    "prototype_scalings": (("unit",), ("root",), ("standard",)),
    "kernel_width": (2.0, 0.5, 1.0, 4.0, 8.0),
    "ridge": (0.03, 0.001, 0.003, 0.01, 0.1, 0.3, 1.0),
    "prototype_weight": (0.4, 0.0, 0.2, 0.6, 0.8),
}
_COVARIANCE: dict[str, tuple[Any, ...]] = {"shrinkage": (0.5, 0.03, 0.1, 0.3, 0.7, 0.9), "uncertainty": (0.0, 0.3)}
_SEARCHED = _REGRESSION | _COVARIANCE
_SEARCH_ORDER = (_COVARIANCE, _REGRESSION, _COVARIANCE)


@dataclass(frozen=True)
class _Gaussians:
    builder: RegressionBuilder
    means: Floats
    seen: Mask

    @property
    def records(self) -> Floats:
        return self.builder.records(self.means)


def train(settings: GaussianSettings, task: Task, monitor: Monitor) -> Fit:
    data, fixed = task.data, _fixed_values(settings, task.data.shared_space)
    undecided = len(fixed) < len(_SEARCHED) or settings.temperature is None or settings.unseen_offset is None
    splits, folds = task.class_folds(settings.folds) if undecided else [], []
    for split in splits:
        folds.append(MeasuredFold.of(data, split, [UnitLength()]))
        monitor.stage("validation", 0, 0.6).report(len(folds), len(splits))
    form = replace(ClosedForm.safe(data.shared_space), **fixed)
    if folds:
        # The two groups take turns, which costs a tenth of trying every combination. Rounding makes ties exact.
        groups = (grid(**{name: group[name] for name in group if name not in fixed}) for group in _SEARCH_ORDER)
        form = climb(form, groups, cache(lambda tried: round(held_out_t1(folds, tried), 7)), least_gain=-np.inf)

    by_fold = [_fit(form, fold.statistics, fold.prototypes, fold.seen) for fold in folds]
    scores = [fold.scores(fit.records) for fold, fit in zip(folds, by_fold, strict=True)]
    calibration, rejector, expected = calibrate(scores, settings.temperature, settings.unseen_offset)
    gaussians = _fit(form, measure_classes(data.features, data.labels), data.prototypes, data.seen)
    if task.pseudo_labels is not None:
        gaussians = _with_pseudo_labels(settings, form, gaussians, data, task.pseudo_labels)
    if data.pool is not None and settings.em_rounds:
        gaussians = _adapt(settings, gaussians, data.pool, data.pool_is_unseen, calibration)
        # Adapted means need a smaller offset, so the folds adapt too, each to a pool of the same kind.
        for index, fold in enumerate(folds):
            pool = fold.split.source(data).features[fold.split.pool_rows(data.pool_is_unseen)]
            adapted = _adapt(settings, by_fold[index], pool, data.pool_is_unseen, calibration)
            scores[index] = fold.scores(adapted.records)
        calibration, rejector, expected = calibrate(scores, settings.temperature, settings.unseen_offset)
    monitor.stage("fit", 0.6, 1).report(1, 1)

    trunk = (UnitLength(), centring(gaussians.builder.origin))
    core = Core(data.features.shape[1], trunk, (GZSL_HEAD,), calibration, gaussians.builder, rejector=rejector)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, gaussians.records))
    chosen = {name: getattr(form, name) for name in _SEARCHED} | asdict(calibration)
    chosen["prototype_scaling"] = chosen.pop("prototype_scalings")[0]
    return Fit(model, chosen, notes=(TOO_FEW_CLASSES,) if undecided and not folds else (), expected=expected)


def _fixed_values(settings: GaussianSettings, shared_space: bool) -> dict[str, Any]:
    """Return the closed form's settings that the search must leave alone."""
    fixed = settings.model_dump(include=set(_SEARCHED), exclude_none=True)
    if settings.prototype_scaling or shared_space:
        fixed["prototype_scalings"] = (settings.prototype_scaling or "unit",)
    return fixed if shared_space else fixed | {"prototype_weight": 0.0}


def _fit(form: ClosedForm, statistics: ClassStatistics, prototypes: Floats, seen: Mask) -> _Gaussians:
    (regression,) = form.regressions(prototypes[seen], statistics.means)
    means = regression.predict(prototypes)
    means[seen] = statistics.means
    origin = statistics.centre if seen.any() else means.mean(axis=0)
    precision = form.precision(statistics, [regression]).matrix()
    return _Gaussians(RegressionBuilder(regression, origin, precision), means, seen)


def _with_pseudo_labels(
    settings: GaussianSettings, form: ClosedForm, start: _Gaussians, data: TrainingData, pseudo: PseudoLabels
) -> _Gaussians:
    """Move unseen classes towards their pseudo-labelled rows. They then join the regression for the other classes."""
    assert data.pool is not None
    means, known = start.means.copy(), start.seen.copy()
    for label, members in rows_by_class(pseudo.labels).items():
        if not start.seen[label]:
            total = unit_rows(data.pool[pseudo.rows[members]]).sum(axis=0) + settings.em_anchor * means[label]
            means[label], known[label] = total / (len(members) + settings.em_anchor), True
    (regression,) = form.regressions(data.prototypes[known], means[known])
    means[~known] = regression.predict(data.prototypes[~known])
    return _Gaussians(replace(start.builder, regression=regression), means, start.seen)


def _adapt(
    settings: GaussianSettings, start: _Gaussians, pool: Floats, pool_is_unseen: bool, calibration: Calibration
) -> _Gaussians:
    if start.seen.all():
        return start
    candidates, means = ~start.seen | (not pool_is_unseen), start.means.copy()
    seen = start.seen[candidates]

    def expect(latest: Floats, _: int) -> Iterator[tuple[Floats, Floats]]:
        head = start.builder.records(latest)[:, 0]
        for block in blocks(*pool.shape):
            rows = unit_rows(pool[block])
            yield rows, softmax(calibration.logits(linear_scores(rows - start.builder.origin, head), seen))

    means[candidates] = run_em(means[candidates], ~seen, settings.em_anchor, settings.em_rounds, expect)
    return replace(start, means=means)
