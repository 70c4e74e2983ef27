"""The closed-form base. Every class is a Gaussian, and all share one covariance.

A seen class's mean is measured; an unseen class's is regressed from its prototype. It runs in NumPy, on the CPU.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from zslengine.arrays import Floats, Mask, blocks, softmax, unit_rows
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import CalibrationResult, Trial, calibrate
from zslengine.evaluation.folds import TOO_FEW_CLASSES, Fold, class_folds, rows_by_class
from zslengine.methods.bases.gaussian_search import Choice, Search
from zslengine.methods.covariance import Spread, measure_spread
from zslengine.methods.settings import GaussianSettings
from zslengine.methods.task import Fit, PseudoLabels, Task
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.core import GZSL_HEAD, Calibration, Core, Model
from zslengine.model.layers import Rescale, UnitLength
from zslengine.model.records.regression import MeanRegression, RegressionBuilder
from zslengine.monitor import Monitor


@dataclass(frozen=True)
class _Gaussians:
    encoder: RegressionBuilder
    means: Floats
    seen: Mask

    def scores(self, features: Floats) -> Floats:
        return linear_scores(unit_rows(features) - self.encoder.origin, self.encoder.records(self.means)[:, 0])


def train(settings: GaussianSettings, task: Task, monitor: Monitor) -> Fit:
    data = task.data
    search = Search(settings, data)
    undecided = search.is_open or settings.temperature is None or settings.unseen_offset is None
    folds = class_folds(data.labels, settings.folds, task.seed) if undecided else []
    spreads = []
    for step, fold in enumerate(folds, 1):
        spreads.append(measure_spread(data.features, data.labels, fold.fit_rows))
        monitor.stage("validation", 0, 0.6).report(step, len(folds))
    choice = search.best(folds, spreads)

    rehearsals = []
    for fold, spread in zip(folds, spreads, strict=True):
        prototypes = data.prototypes[fold.classes]
        rehearsals.append(_fit(choice, spread, prototypes, np.isin(fold.classes, fold.kept)))
    calibration, rejector, expected = _calibrated(settings, data, folds, rehearsals)
    gaussians = _fit(choice, measure_spread(data.features, data.labels), data.prototypes, data.seen)
    notes = (TOO_FEW_CLASSES,) if undecided and not folds else ()

    if task.pseudo_labels is not None:
        gaussians = _taught(settings, choice, gaussians, data, task.pseudo_labels)
    if data.pool is not None and settings.em_rounds:
        gaussians = _adapted(settings, gaussians, data.pool, data.pool_is_unseen, calibration)
        # Adapted means need a smaller offset, so the folds adapt too, each to a pool of the same kind.
        pools = [data.features[fold.pool_rows(data.pool_is_unseen)] for fold in folds]
        rehearsals = [
            _adapted(settings, rehearsal, pool, data.pool_is_unseen, calibration)
            for rehearsal, pool in zip(rehearsals, pools, strict=True)
        ]
        calibration, rejector, expected = _calibrated(settings, data, folds, rehearsals)
    monitor.stage("fit", 0.6, 1).report(1, 1)

    encoder = gaussians.encoder
    trunk = (UnitLength(), Rescale(encoder.origin, np.ones_like(encoder.origin)))
    core = Core(data.features.shape[1], trunk, (GZSL_HEAD,), calibration, encoder, rejector=rejector)
    classes = Classes(data.class_names, data.prototypes, data.seen, encoder.records(gaussians.means))
    return Fit(Model(core, classes), asdict(choice) | asdict(calibration), notes=notes, expected=expected)


def _fit(choice: Choice, spread: Spread, prototypes: Floats, seen: Mask) -> _Gaussians:
    regression = MeanRegression.fit(prototypes[seen], spread.means, *choice.regression)
    means = regression.predict(prototypes)
    means[seen] = spread.means
    precision = choice.times_precision(spread.axes, spread, regression) @ spread.axes.T
    origin = (spread.means if seen.any() else means).mean(axis=0)
    return _Gaussians(RegressionBuilder(regression, origin, precision), means, seen)


def _calibrated(
    settings: GaussianSettings, data: TrainingData, folds: Sequence[Fold], rehearsals: Sequence[_Gaussians]
) -> CalibrationResult:
    trials = [
        Trial(rehearsal.scores(data.features[fold.check_rows]), fold.check_labels(data.labels), rehearsal.seen)
        for fold, rehearsal in zip(folds, rehearsals, strict=True)
    ]
    return calibrate(trials, settings.temperature, settings.unseen_offset)


def _taught(
    settings: GaussianSettings, choice: Choice, start: _Gaussians, data: TrainingData, pseudo: PseudoLabels
) -> _Gaussians:
    """Unseen classes with pseudo-labelled rows move towards them, and join the regression for the others."""
    assert data.pool is not None
    means, known = start.means.copy(), start.seen.copy()
    for label, own in rows_by_class(pseudo.labels).items():
        if not start.seen[label]:
            total = unit_rows(data.pool[pseudo.rows[own]]).sum(axis=0) + settings.em_anchor * means[label]
            means[label], known[label] = total / (len(own) + settings.em_anchor), True
    regression = MeanRegression.fit(data.prototypes[known], means[known], *choice.regression)
    means[~known] = regression.predict(data.prototypes[~known])
    return _Gaussians(replace(start.encoder, regression=regression), means, start.seen)


def _adapted(
    settings: GaussianSettings, start: _Gaussians, pool: Floats, pool_is_unseen: bool, calibration: Calibration
) -> _Gaussians:
    """EM on the unseen means, each anchored to its prediction by a few pseudo-rows."""
    unseen = ~start.seen
    if not unseen.any():
        return start
    rivals = unseen if pool_is_unseen else np.ones_like(unseen)
    means = start.means.copy()
    for _ in range(settings.em_rounds):
        head = start.encoder.records(means[rivals])[:, 0]
        sums, counts = settings.em_anchor * start.means[unseen], np.full(unseen.sum(), settings.em_anchor)
        for block in blocks(*pool.shape):
            rows = unit_rows(pool[block])
            logits = calibration.logits(linear_scores(rows - start.encoder.origin, head), start.seen[rivals])
            shares = softmax(logits)[:, unseen[rivals]]
            sums += shares.T @ rows
            counts += shares.sum(axis=0)
        means[unseen] = sums / counts[:, None]
    return replace(start, means=means)
