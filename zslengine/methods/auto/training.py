"""`auto`, this project's own default method.

It tunes the closed form on held-out seen classes, and blends in any network that the budget affords and that helps.
Given a pool, it then adapts the unseen classes by EM, with the settings that did best on equally skewed pools.
"""

import math
from dataclasses import asdict, replace

from zslengine.arrays import unit_rows
from zslengine.evaluation.calibration import calibrate, expected_metrics
from zslengine.evaluation.folds import TOO_FEW_CLASSES, class_folds
from zslengine.methods.auto.adaptation import ScoredPool, t1_plus_h, try_em_settings
from zslengine.methods.auto.choosing import choose, reported_settings, train_network
from zslengine.methods.auto.plan import FOLDS, plan
from zslengine.methods.bases import gaussian
from zslengine.methods.covariance import measure_classes
from zslengine.methods.settings import AutoSettings, GaussianSettings
from zslengine.methods.task import Candidate, Fit, Task
from zslengine.model.classes import Classes
from zslengine.model.core import GZSL_HEAD, Core
from zslengine.model.layers import Concat, TrunkLayer, centring, forward_in_blocks
from zslengine.model.model import Model
from zslengine.monitor import Monitor

_MOST_POOL_ROWS = 50_000
_SHARPNESS = 14  # the best likelihood on BANKING77's training texts, from the classes' names alone
_NO_SPREAD = 1e-6
_NEAREST_PROTOTYPE = "With no class to train on, a row takes the class of the nearest prototype."


def train(settings: AutoSettings, task: Task, monitor: Monitor) -> Fit:
    data, affordable = task.data, plan(task.data, settings.budget)
    passes = range(math.ceil(affordable.folds / FOLDS))
    splits = [split for number in passes for split in class_folds(data.labels, FOLDS, task.seed + number)]
    if not splits:
        return _train_unvalidated(settings, task, monitor)
    choice = choose(task, affordable, splits[: affordable.folds], monitor.stage("", 0, 0.8))
    by_fold = choice.blend.fit_folds(choice.folds, choice.fold_networks)
    scores = [fold.scores(blended.records) for fold, blended in zip(choice.folds, by_fold, strict=True)]
    calibration, candidates = calibrate(scores, None, None)[0], choice.candidates
    offset = calibration.score_offset

    networks = []
    for index, name in enumerate(choice.networks):
        start, end = (0.8 + 0.15 * done / len(choice.networks) for done in (index, index + 1))
        networks.append(train_network(name, task, monitor.stage(name, start, end)))
    statistics = measure_classes(data.features, data.labels, layers=choice.layers)
    trunk: tuple[TrunkLayer, ...] = (*choice.layers, centring(statistics.centre))
    for network in networks:
        trunk = (Concat(trunk, network.core.trunk),)
    blended = choice.blend.fit(statistics, data.prototypes, data.seen, networks)

    shares = " and ".join(f"{candidate.weight:.0%} {candidate.name}" for candidate in candidates if candidate.weight)
    rest = f" A larger budget would also try {', '.join(affordable.beyond_budget)}." if affordable.beyond_budget else ""
    notes = [f"auto took {shares}, which did best over {len(choice.folds)} folds of held-out seen classes.{rest}"]
    records = blended.records
    if data.pool is not None and data.seen.all():
        notes.append("The pool was left unused: it teaches unseen classes, and there are none.")
    elif data.pool is not None:
        rows = forward_in_blocks(trunk, data.pool[:: math.ceil(len(data.pool) / _MOST_POOL_ROWS)])
        pool = ScoredPool(blended, calibration, rows, data.pool_is_unseen)
        tried = try_em_settings(pool, choice.folds, by_fold, task.seed)
        for name, (em, scores) in tried.items():
            t1 = expected_metrics(scores, offset).t1 or 0.0
            candidates += (Candidate(f"then {name} use of the pool", reported_settings(em) if em else {}, t1, 0.0),)
        best = max(tried, key=lambda name: t1_plus_h(tried[name][1], offset))
        em, scores = tried[best]
        if em is None:
            notes.append("The pool was left unused: pools as uneven as it seems to be did not help held-out classes.")
        else:
            records = pool.adapted_records(em, pool.responsibilities(em))
            notes.append(f"It then made {best} use of the pool, which did best with pools as uneven as it seems.")
    monitor.stage("fit", 0.95, 1).report(1, 1)

    calibration, rejector, expected = calibrate(scores, settings.temperature, settings.unseen_offset, offset)
    core = Core(data.features.shape[1], trunk, (GZSL_HEAD,), calibration, blended.builder, rejector=rejector)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, records))
    return Fit(model, asdict(calibration), notes=tuple(notes), expected=expected, candidates=candidates)


def _train_unvalidated(settings: AutoSettings, task: Task, monitor: Monitor) -> Fit:
    """Train `gaussian` with its safe values. With no rows at all, that finds the nearest prototype."""
    fit = gaussian.train(GaussianSettings(**settings.model_dump(exclude={"budget"})), task, monitor)
    notes = (TOO_FEW_CLASSES,) if task.data.seen.any() else (_NEAREST_PROTOTYPE, TOO_FEW_CLASSES)
    core, classes = fit.model.core, fit.model.classes
    if settings.temperature is None and not task.data.seen.any():
        core = replace(core, calibration=replace(core.calibration, temperature=_temperature_without_rows(classes)))
    return replace(fit, model=Model(core, classes), chosen=asdict(core.calibration), notes=notes)


def _temperature_without_rows(classes: Classes) -> float:
    """Make a logit `_SHARPNESS` times the cosine, over the prototypes' spread, which differs between encoders."""
    if len(classes.names) < 2:
        return 1.0
    prototypes, weights = unit_rows(classes.prototypes), classes.records[:, 0, :-1]
    # The weights are a multiple of the prototypes, and this product is that multiple times the prototypes' spread.
    scale = math.sqrt(prototypes.var(axis=0, ddof=1).sum() * weights.var(axis=0, ddof=1).sum())
    return scale / _SHARPNESS if scale > _NO_SPREAD else 1.0
