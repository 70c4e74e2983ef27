"""The choice of features, design and blend, with a record of what was tried."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module

from zslengine.arrays import Floats
from zslengine.evaluation.folds import Fold
from zslengine.methods.auto.blending import Blend, balanced, choose_shares, rehearsed, trial_of, widened
from zslengine.methods.auto.design import Design
from zslengine.methods.auto.plan import Plan
from zslengine.methods.auto.rehearsals import Rehearsal, search, t1_of
from zslengine.methods.catalogue import BASES, resolve
from zslengine.methods.task import Candidate, Task
from zslengine.model.core import Model
from zslengine.model.layers import SignedRoot, TrunkLayer, UnitLength
from zslengine.monitor import Monitor

_FEATURES: dict[str, tuple[TrunkLayer, ...]] = {
    "features": (UnitLength(),),
    "the features' square roots": (SignedRoot(), UnitLength()),
}


@dataclass(frozen=True)
class Choice:
    layers: tuple[TrunkLayer, ...]
    blend: Blend
    networks: tuple[str, ...]
    # For each fold: its rows, with the networks' columns, and those networks.
    rehearsals: Sequence[Rehearsal]
    rehearsed_networks: Sequence[Sequence[Model]]
    candidates: tuple[Candidate, ...]


def choose(task: Task, plan: Plan, folds: Sequence[Fold], monitor: Monitor) -> Choice:
    choice = _closed_form(task, plan, folds, monitor.stage("", 0, 1 / (1 + len(plan.networks))))
    if plan.networks:
        choice = _with_networks(choice, task, plan.networks, monitor.stage("", 1 / (1 + len(plan.networks)), 1))
    return replace(choice, blend=balanced(choice.blend, choice.rehearsals, choice.rehearsed_networks))


def train_network(name: str, task: Task, monitor: Monitor) -> Model:
    """Uncalibrated, which spares it a rehearsal of its own."""
    settings = resolve(name, settings={"temperature": 1.0, "unseen_offset": 0.0}).base_settings
    return import_module(BASES[name].module).train(settings, task, monitor).model


def _closed_form(task: Task, plan: Plan, folds: Sequence[Fold], monitor: Monitor) -> Choice:
    kinds = list(_FEATURES.items())[: 1 + plan.tries_roots]
    candidates: list[Candidate] = []
    best, best_index = None, 0
    for index, (name, layers) in enumerate(kinds):
        stage, rehearsals = monitor.stage(name, index / len(kinds), (index + 1) / len(kinds)), []
        for fold in folds:
            rehearsals.append(Rehearsal.of(task.data, fold, layers))
            stage.stage("measuring", 0, 0.4).report(len(rehearsals), len(folds))
        path = list(search(rehearsals, task.data.shared_space, plan.rounds, stage.stage("search", 0.4, 1)).items())
        for title, (design, t1) in (("safe", path[0]), ("tuned", path[-1]))[: len(path)]:
            candidates.append(Candidate(f"closed form on {name}, {title}", _settings(design), t1, 0.0))
        if best is None or t1 > candidates[best_index].t1:
            best, best_index = (layers, design, rehearsals), len(candidates) - 1
    assert best is not None
    candidates[best_index] = replace(candidates[best_index], weight=1.0)
    layers, design, rehearsals = best
    return Choice(layers, Blend(design), (), rehearsals, [()] * len(folds), tuple(candidates))


def _with_networks(choice: Choice, task: Task, names: Sequence[str], monitor: Monitor) -> Choice:
    rehearsals, data = choice.rehearsals, task.data
    scores: list[list[Floats]] = []
    models: list[list[Model]] = [[] for _ in rehearsals]
    for index, name in enumerate(names):
        scores.append([])
        for number, rehearsal in enumerate(rehearsals):
            start, fold = (index + number / len(rehearsals)) / len(names), rehearsal.fold
            stage = monitor.stage(f"{name}, fold {number + 1}", start, start + 1 / (len(names) * len(rehearsals)))
            smaller = Task(fold.training_data(data, with_pool=False), task.seed, task.device)
            models[number].append(model := train_network(name, smaller, stage))
            scores[-1].append(model.scores(data.features[fold.check_rows], 0)[:, ~rehearsal.seen])
    trials = [trial_of(own, rehearsed(choice.blend, own, ())[1]) for own in rehearsals]
    shares, weights = choose_shares(trials, scores)
    alone = [
        t1_of(rehearsals, [part[rehearsal.unseen_rows] for part, rehearsal in zip(own, rehearsals, strict=True)])
        for own in scores
    ]

    used = [index for index in range(len(names)) if shares[1 + index] > 0]
    models = [[own[index] for index in used] for own in models]
    return Choice(
        choice.layers,
        replace(choice.blend, weights=tuple(weights[shares > 0].tolist())),
        tuple(names[index] for index in used),
        [
            replace(rehearsal, rows=widened(rehearsal.rows, data.features[rehearsal.fold.check_rows], own))
            for rehearsal, own in zip(rehearsals, models, strict=True)
        ],
        models,
        (
            *(replace(candidate, weight=candidate.weight * float(shares[0])) for candidate in choice.candidates),
            *(Candidate(name, {}, t1, float(share)) for name, t1, share in zip(names, alone, shares[1:], strict=True)),
        ),
    )


def _settings(design: Design) -> dict[str, object]:
    return asdict(design) | {"prototype_scalings": " and ".join(design.prototype_scalings)}
