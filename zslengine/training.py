"""The engine's front door: data and a method in, a model out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any

from zslengine.data import TrainingData
from zslengine.devices import check_device
from zslengine.errors import InvalidInputError
from zslengine.hardness import Ranking, rank_by_similarity
from zslengine.methods import AUTO, BASES, BOOSTS, resolve
from zslengine.model import Model
from zslengine.monitor import Monitor
from zslengine.presets import QUICK
from zslengine.task import Task, Trainer


@dataclass(frozen=True)
class TrainingResult:
    model: Model
    method: str  # with `auto` resolved
    settings: Mapping[str, Any]  # all of them, with the values that training chose
    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]


def train(
    data: TrainingData,
    method: str = AUTO,
    *,
    preset: str = QUICK,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
) -> TrainingResult:
    """Train a model. The same arguments give the same model, on the same hardware and release."""
    recipe = resolve(method, preset, settings)
    recipe.check_possible(len(data.features), len(data.class_names), data.shared_space, data.pool is not None)
    check_device(device)
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InvalidInputError(f"seed is {seed!r}; give an integer from 0 to {2**32 - 1}")

    trainer: Trainer = partial(import_module(BASES[recipe.base].module).train, recipe.base_settings)
    for name, own in recipe.boosts.items():
        trainer = partial(import_module(BOOSTS[name].module).train, own, trainer)
    fit = trainer(Task(data, int(seed), device), monitor or Monitor())

    rankings = fit.rankings
    if not any(ranking.metric == "ss" for ranking in rankings):
        rankings = (rank_by_similarity(data.class_names, data.prototypes, data.seen), *rankings)
    return TrainingResult(fit.model, recipe.method, recipe.settings | dict(fit.chosen), rankings, fit.notes)
