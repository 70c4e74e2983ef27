"""`auto` when it learns how prototypes relate to rows, on the seen classes. `from_names` is its other half.

It tunes the closed form on held-out seen classes, and blends in any network that the budget affords and that helps.
Logistic regression then sharpens the seen classes. Given a pool, it adapts the unseen classes by EM, with the settings
that did best on equally skewed pools.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict

from zslengine.evaluation.calibration import (
    FoldScores,
    best_temperature,
    calibrate,
    expected_accuracy,
    expected_metrics,
    fair_score_offset,
    out_of_fold_answers,
    seen_rejector,
)
from zslengine.evaluation.folds import FEWEST_CLASSES
from zslengine.evaluation.metrics import Metrics
from zslengine.methods.auto.adaptation import Results, ScoredPool, t1_plus_h, try_em_settings
from zslengine.methods.auto.choosing import Choice, choose, reported_settings, train_network
from zslengine.methods.auto.discriminating import discriminate
from zslengine.methods.auto.plan import FOLDS, Plan, plan
from zslengine.methods.covariance import measure_classes
from zslengine.methods.settings import AutoSettings
from zslengine.methods.task import Candidate, Fit, Task
from zslengine.model.classes import Classes
from zslengine.model.core import GZSL_HEAD, Calibration, Core
from zslengine.model.layers import Concat, TrunkLayer, centring, forward_in_blocks
from zslengine.model.model import Model
from zslengine.model.rejection import Rejector
from zslengine.monitor import Monitor

MOST_POOL_ROWS = 50_000


def train(settings: AutoSettings, task: Task, monitor: Monitor) -> Fit:
    data, affordable = task.data, plan(task.data, settings.budget, task.device)
    splits = task.class_folds(FOLDS, passes=math.ceil(affordable.folds / FOLDS))
    choice = choose(task, affordable, splits[: affordable.folds], monitor.stage("", 0, 0.7))

    networks = []
    for index, name in enumerate(choice.networks):
        start, end = (0.7 + 0.1 * done / len(choice.networks) for done in (index, index + 1))
        networks.append(train_network(name, task, monitor.stage(name, start, end)))
    statistics = measure_classes(data.features, data.labels, layers=choice.layers)
    trunk: tuple[TrunkLayer, ...] = (*choice.layers, centring(statistics.centre))
    for network in networks:
        trunk = (Concat(trunk, network.core.trunk),)
    fitted = choice.blend.fit(statistics, data.prototypes, data.seen, networks)
    by_fold = choice.blend.fit_folds(choice.folds, choice.fold_networks)
    blended = discriminate(task, affordable, choice, fitted, by_fold, monitor.stage("logistic regression", 0.8, 0.95))
    scores = [fold.scores(fit.records) for fold, fit in zip(choice.folds, blended.by_fold, strict=True)]
    offset = fair_score_offset(scores) if scores else 0.0

    records, candidates = blended.fitted.records, (*choice.candidates, *blended.candidates)
    notes = [_what_it_did(choice, affordable)]
    if data.pool is not None and data.seen.all():
        notes.append("The pool was left unused: every class has rows of its own.")
    elif data.pool is not None and not scores:
        notes.append("The pool was left unused: with so few classes to train on, nothing could show that it helps.")
    elif data.pool is not None:
        rows = forward_in_blocks(trunk, data.pool[:: math.ceil(len(data.pool) / MOST_POOL_ROWS)])
        # EM's strengths are relative to the closed form's own temperature, which logistic regression would move.
        plain = [fold.scores(fit.records) for fold, fit in zip(choice.folds, by_fold, strict=True)]
        pool = ScoredPool(blended.fitted, calibrate(plain, None, None, offset)[0], rows, data.pool_is_unseen)
        tried = try_em_settings(pool, choice.folds, blended.by_fold, task.seed)
        candidates += _pool_candidates(tried, offset)
        best = max(tried, key=lambda name: t1_plus_h(tried[name][1], offset))
        em, scores = tried[best]
        if em is None:
            notes.append("The pool was left unused: pools as uneven as it seems to be did not help held-out classes.")
        else:
            records = pool.adapted_records(em, pool.responsibilities(em))
            notes.append(f"It then made {best} use of the pool, which did best with pools as uneven as it seems.")
    monitor.stage("fit", 0.95, 1).report(1, 1)

    unseen_share = 1 - data.seen.mean()
    calibration, rejector, expected = _calibrated(settings, scores, blended.validation, offset, unseen_share)
    core = Core(data.features.shape[1], trunk, (GZSL_HEAD,), calibration, fitted.builder, rejector=rejector)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, records))
    if scores and (not blended.validation or _class_fold_weight(unseen_share) >= 0.5):
        answers = out_of_fold_answers(calibration, [scores[0].with_equal_classes()], unlike=blended.validation)
    else:
        answers = out_of_fold_answers(calibration, blended.validation)
    return Fit(
        model, asdict(calibration), notes=tuple(notes), expected=expected, candidates=candidates, out_of_fold=answers
    )


def _pool_candidates(tried: Results, offset: float) -> tuple[Candidate, ...]:
    return tuple(
        Candidate(
            f"then {name} use of the pool",
            reported_settings(em) if em else {},
            expected_metrics(scores, offset).t1 or 0.0,
            0.0,
        )
        for name, (em, scores) in tried.items()
    )


def _calibrated(
    settings: AutoSettings,
    by_class: Sequence[FoldScores],
    by_row: Sequence[FoldScores],
    offset: float,
    unseen_share: float,
) -> tuple[Calibration, Rejector | None, Metrics | None]:
    """Held-out classes speak for a model with a quarter of its classes unseen, and held-out rows for one with none."""
    if not by_row:
        return calibrate(by_class, settings.temperature, settings.unseen_offset, offset)
    weight, temperature = _class_fold_weight(unseen_share) if by_class else 0.0, settings.temperature
    if temperature is None:
        temperature = best_temperature(by_row, 0, smoothed=True) ** (1 - weight)
        temperature *= best_temperature(by_class, offset, smoothed=True) ** weight if weight else 1
    calibration, rejector, expected = calibrate(by_class, temperature, settings.unseen_offset, offset)
    if weight < 0.5:
        expected = expected_accuracy(expected or Metrics.of_means([], [], []), by_row)
    return calibration, rejector or seen_rejector(by_row), expected


def _class_fold_weight(unseen_share: float) -> float:
    return min(FOLDS * float(unseen_share), 1)


def _what_it_did(choice: Choice, affordable: Plan) -> str:
    if not choice.folds:
        return (
            f"With fewer than {FEWEST_CLASSES} classes to train on, auto could not try itself on classes new to it. "
            "So classes without rows rest on safe values, and may be given too many rows or too few."
        )
    note = "auto learned to recognise new classes by hiding some that have rows, and trying itself on those."
    if choice.networks:
        note += f" It did best with the help of {' and '.join(choice.networks)}."
    if affordable.beyond_budget:
        note += f" A larger budget would also try {', '.join(affordable.beyond_budget)}."
    return note
