"""The default method. It tries closed forms and networks on held-out seen classes, and blends the best.

Given a pool, it then teaches the unseen classes from it, as boldly as pools of the same skew could bear.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from zslengine.evaluation.calibration import Trial, calibrate, expected_metrics
from zslengine.evaluation.folds import TOO_FEW_CLASSES, class_folds
from zslengine.methods.auto.adaptation import Manner, Pool, merit, rehearse_manners
from zslengine.methods.auto.blending import classes_of, rehearsed, trial_of
from zslengine.methods.auto.choosing import Choice, choose, train_network
from zslengine.methods.auto.plan import FOLDS, plan
from zslengine.methods.bases import gaussian
from zslengine.methods.covariance import measure_spread
from zslengine.methods.settings import AutoSettings, GaussianSettings
from zslengine.methods.task import Candidate, Fit, Task
from zslengine.model.core import GZSL_HEAD, Core, Model
from zslengine.model.layers import Concat, Rescale, TrunkLayer, forward_in_blocks
from zslengine.monitor import Monitor

_MOST_POOL_ROWS = 50_000


def train(settings: AutoSettings, task: Task, monitor: Monitor) -> Fit:
    data, affordable = task.data, plan(task.data, settings.budget)
    passes = range(-(-affordable.folds // FOLDS))
    folds = [fold for number in passes for fold in class_folds(data.labels, FOLDS, task.seed + number)]
    if not folds:
        return _unvalidated(settings, task, monitor)
    choice = choose(task, affordable, folds[: affordable.folds], monitor.stage("", 0, 0.8))
    rehearsals = choice.rehearsals
    models = [rehearsed(choice.blend, *each) for each in zip(rehearsals, choice.rehearsed_networks, strict=True)]
    trials = [trial_of(rehearsal, classes) for rehearsal, (_, classes) in zip(rehearsals, models, strict=True)]
    calibration = calibrate(trials, None, None).calibration
    shift, candidates = calibration.score_offset, choice.candidates

    networks = []
    for index, name in enumerate(choice.networks):
        edges = (0.8 + 0.15 * each / len(choice.networks) for each in (index, index + 1))
        networks.append(train_network(name, task, monitor.stage(name, *edges)))
    spread = measure_spread(data.features, data.labels, layers=choice.layers)
    trunk: tuple[TrunkLayer, ...] = (*choice.layers, Rescale(spread.centre, np.ones_like(spread.centre)))
    for network in networks:
        trunk = (Concat(trunk, network.core.trunk),)
    encoder = choice.blend.encoder(spread, data.prototypes[data.seen], networks)
    classes = classes_of(encoder, spread, data.class_names, data.prototypes, data.seen)

    notes = [_why(choice, len(rehearsals), affordable.beyond_budget)]
    if data.pool is not None and data.seen.all():
        notes.append("The pool was left unused: it teaches unseen classes, and there are none.")
    elif data.pool is not None:
        rows = forward_in_blocks(trunk, data.pool[:: -(-len(data.pool) // _MOST_POOL_ROWS)])
        pool = Pool.of(encoder, classes, calibration, spread, rows, data.pool_is_unseen)
        tried = rehearse_manners(pool, rehearsals, models, task.seed)
        best = max(tried, key=lambda name: merit(tried[name][1], shift))
        manner, trials = tried[best]
        candidates += tuple(_pool_candidate(name, *each, shift) for name, each in tried.items())
        if manner is None:
            notes.append("The pool was left unused: pools as uneven as it seems to be did not help held-out classes.")
        else:
            classes = pool.taught(manner, pool.memberships(manner))
            notes.append(f"It then made {best} use of the pool, which did best with pools as uneven as it seems.")
    monitor.stage("fit", 0.95, 1).report(1, 1)

    calibration, rejector, expected = calibrate(trials, settings.temperature, settings.unseen_offset, shift)
    core = Core(data.features.shape[1], trunk, (GZSL_HEAD,), calibration, encoder, rejector=rejector)
    return Fit(Model(core, classes), asdict(calibration), notes=tuple(notes), expected=expected, candidates=candidates)


def _unvalidated(settings: AutoSettings, task: Task, monitor: Monitor) -> Fit:
    """`gaussian`'s safe values. With no rows at all, those find the nearest prototype."""
    fit = gaussian.train(GaussianSettings(**settings.model_dump(exclude={"budget"})), task, monitor)
    nearest = (
        () if task.data.seen.any() else ("With no class to train on, a row takes the class of the nearest prototype.",)
    )
    return replace(fit, chosen=asdict(fit.model.core.calibration), notes=(*nearest, TOO_FEW_CLASSES))


def _why(choice: Choice, fold_count: int, beyond_budget: Sequence[str]) -> str:
    parts = " and ".join(f"{own.weight:.0%} {own.name}" for own in choice.candidates if own.weight)
    rest = f" A larger budget would also try {', '.join(beyond_budget)}." if beyond_budget else ""
    return f"auto took {parts}, which did best over {fold_count} folds of held-out seen classes.{rest}"


def _pool_candidate(name: str, manner: Manner | None, trials: Sequence[Trial], shift: float) -> Candidate:
    t1 = expected_metrics(trials, shift).t1 or 0.0
    return Candidate(f"then {name} use of the pool", asdict(manner) if manner else {}, t1, 0.0)
