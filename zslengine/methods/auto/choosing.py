"""Chooses the features, the closed form's settings and the networks to blend in, and records what was tried."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np

from zslengine.arrays import Floats
from zslengine.evaluation.folds import Fold
from zslengine.methods.auto.blending import Blend, FoldNetworks, balanced, choose_shares
from zslengine.methods.auto.plan import Plan
from zslengine.methods.bases import train_base
from zslengine.methods.catalogue import resolve
from zslengine.methods.closed_form.form import ClosedForm
from zslengine.methods.closed_form.search import MeasuredFold, climb, grid, held_out_t1
from zslengine.methods.task import Candidate, Task
from zslengine.model.layers import SignedRoot, TrunkLayer, UnitLength, forward_in_blocks
from zslengine.model.model import Model
from zslengine.monitor import Monitor

_FEATURES: dict[str, tuple[TrunkLayer, ...]] = {
    "features": (UnitLength(),),
    "the features' square roots": (SignedRoot(), UnitLength()),
}
# A wider kernel needs a smaller ridge for the same smoothness, so the two change together.
_RIDGES = {1.0: [0.1], 2.0: [0.01, 0.03, 0.1], 4.0: [0.01, 0.03, 0.1], 16.0: [0.001, 0.003, 0.01], 64.0: [3e-4, 0.001]}
_SHARED_SPACE_GROUP = grid(prototype_weight=(0.2, 0.3, 0.4, 0.5, 0.7, 1.0))
_GROUPS = [
    grid(even_means=(False, True), length_equalisation=(0.0, 0.5, 1.0)),
    grid(shrinkage=(0.1, 0.3, 0.5, 0.7, 0.85, 0.95)),
    [{"kernel_width": width, "ridge": ridge} for width, ridges in _RIDGES.items() for ridge in ridges],
    grid(prototype_scalings=[("unit",), ("root",), ("standard",), ("root", "standard"), ("unit", "root", "standard")]),
    grid(uncertainty=(0.0, 0.1, 0.3, 1.0)),
    grid(hubness_penalty=(0.0, 0.15, 0.3)),
]
_LEAST_GAIN = 0.1  # in points of T1; a smaller gain is more likely luck than a reason to leave plainer settings
# Candidates report these settings under the names that stored versions already have.
_REPORTED_NAMES = {"length_equalisation": "evening", "hubness_penalty": "crowding", "model_weight": "own_weight"}


@dataclass(frozen=True)
class Choice:
    layers: tuple[TrunkLayer, ...]
    blend: Blend
    networks: tuple[str, ...]
    folds: Sequence[MeasuredFold]  # their rows include the networks' columns
    fold_networks: FoldNetworks
    candidates: tuple[Candidate, ...]


def choose(task: Task, plan: Plan, splits: Sequence[Fold], monitor: Monitor) -> Choice:
    if not splits:
        return Choice(_FEATURES["features"], Blend(ClosedForm.safe(task.data.shared_space)), (), (), (), ())
    choice = _closed_form(task, plan, splits, monitor.stage("", 0, 1 / (1 + len(plan.networks))))
    if plan.networks:
        choice = _with_networks(choice, task, plan.networks, monitor.stage("", 1 / (1 + len(plan.networks)), 1))
    return replace(choice, blend=balanced(choice.blend, choice.folds, choice.fold_networks))


def train_network(name: str, task: Task, monitor: Monitor) -> Model:
    """The blend is calibrated as a whole, so the network skips its own calibration run."""
    as_in_the_folds = {"temperature": 1.0, "unseen_offset": 0.0, "pool_directions": False}
    settings = resolve(name, settings=as_in_the_folds).base_settings
    return train_base(name, settings, task, monitor).model


def reported_settings(settings: Any) -> dict[str, Any]:
    return {
        _REPORTED_NAMES.get(name, name): " and ".join(value) if isinstance(value, tuple) else value
        for name, value in asdict(settings).items()
    }


def _closed_form(task: Task, plan: Plan, splits: Sequence[Fold], monitor: Monitor) -> Choice:
    kinds = list(_FEATURES.items())[: 1 + plan.tries_roots]
    candidates: list[Candidate] = []
    best, best_index = None, 0
    for index, (name, layers) in enumerate(kinds):
        stage, folds = monitor.stage(name, index / len(kinds), (index + 1) / len(kinds)), []
        for split in splits:
            folds.append(MeasuredFold.of(task.data, split, layers))
            stage.stage("measuring", 0, 0.4).report(len(folds), len(splits))
        results = _search(folds, task.data.shared_space, plan.rounds, stage.stage("search", 0.4, 1))
        for title, (form, t1) in zip(("safe", "tuned"), results.items(), strict=False):
            candidates.append(Candidate(f"closed form on {name}, {title}", reported_settings(form), t1, 0.0))
        if best is None or t1 > candidates[best_index].t1:
            best, best_index = Choice(layers, Blend(form), (), folds, [()] * len(folds), ()), len(candidates) - 1
    assert best is not None
    candidates[best_index] = replace(candidates[best_index], weight=1.0)
    return replace(best, candidates=tuple(candidates))


def _search(
    folds: Sequence[MeasuredFold], shared_space: bool, rounds: int, monitor: Monitor
) -> dict[ClosedForm, float]:
    """Return the T1 of the safe settings, and then of the best ones if those differ."""

    @cache
    def t1(form: ClosedForm) -> float:
        monitor.stop_if_cancelled()
        return held_out_t1(folds, form)

    safe = best = ClosedForm.safe(shared_space)
    for done in range(1, rounds + 1):
        best = climb(best, [_SHARED_SPACE_GROUP, *_GROUPS] if shared_space else _GROUPS, t1, _LEAST_GAIN)
        monitor.report(done, rounds)
    return {safe: t1(safe), best: t1(best)}


def _with_networks(choice: Choice, task: Task, names: Sequence[str], monitor: Monitor) -> Choice:
    folds, data, t1s = choice.folds, task.data, []
    scores: list[list[Floats]] = [[] for _ in names]
    models: list[list[Model]] = [[] for _ in folds]
    for index, name in enumerate(names):
        accuracies = []
        for number, fold in enumerate(folds):
            start = (index + number / len(folds)) / len(names)
            stage = monitor.stage(f"{name}, fold {number + 1}", start, start + 1 / (len(names) * len(folds)))
            smaller = Task(fold.split.training_data(data, with_pool=False), task.seed, task.device)
            models[number].append(model := train_network(name, smaller, stage))
            scores[index].append(model.scores(fold.split.validation_features(data), 0)[:, ~fold.seen])
            accuracies.append(fold.unseen_accuracy(scores[index][-1][fold.unseen_rows]))
        t1s.append(100 * float(np.mean(accuracies)))
    shares, weights = choose_shares(choice.blend.scores(folds, choice.fold_networks), scores)

    used, widened = shares[1:] > 0, []
    models = [list(compress(networks, used)) for networks in models]
    for fold, networks in zip(folds, models, strict=True):
        raw = fold.split.validation_features(data)
        columns = [forward_in_blocks(network.core.trunk, raw) for network in networks]
        widened.append(replace(fold, rows=np.hstack([fold.rows, *columns])))
    candidates = (
        *(replace(candidate, weight=candidate.weight * float(shares[0])) for candidate in choice.candidates),
        *(Candidate(name, {}, t1, float(share)) for name, t1, share in zip(names, t1s, shares[1:], strict=True)),
    )
    blend = replace(choice.blend, weights=tuple(weights[shares > 0].tolist()))
    return Choice(choice.layers, blend, tuple(compress(names, used)), widened, models, candidates)
