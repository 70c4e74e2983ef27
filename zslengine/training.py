"""Training from start to end: check the request, run the method, and report the result."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np

from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError, TrainingError
from zslengine.evaluation.hardness import Ranking, rank_by_similarity
from zslengine.evaluation.metrics import Metrics
from zslengine.evaluation.precision import Answers
from zslengine.methods.auto import from_names
from zslengine.methods.auto import training as auto
from zslengine.methods.bases import train_base
from zslengine.methods.catalogue import AUTO, BASES, Recipe, resolve
from zslengine.methods.devices import check_device
from zslengine.methods.presets import QUICK
from zslengine.methods.scarce import train_around_scarce
from zslengine.methods.settings import AutoSettings, NetworkSettings
from zslengine.methods.task import Candidate, Fit, Task, Trainer
from zslengine.model.model import Model
from zslengine.monitor import Monitor


@dataclass(frozen=True)
class TrainingResult:
    model: Model
    method: str
    settings: Mapping[str, Any]  # all of them, with the values that training chose
    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]
    expected: Metrics | None = None  # on held-out rows and seen classes
    candidates: tuple[Candidate, ...] = ()
    out_of_fold: Answers | None = field(default=None, compare=False, repr=False)  # auto's, for rows that it held out


def train(
    data: TrainingData,
    method: str = AUTO,
    *,
    preset: str = QUICK,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
    start_from: Model | None = None,
) -> TrainingResult:
    """Train a model. The same arguments give the same model, on the same hardware, thread count and release.

    `device` is `cpu`, `cuda` or `cuda:N`. `start_from` is a GAN's model to fine-tune, and needs the preset and the
    widths that trained it.
    """
    recipe = resolve(method, preset, settings)
    if recipe.tunes:
        raise InvalidInputError(
            f"{recipe.method} trains a text encoder, so it needs texts, and these rows are vectors; "
            "give texts to a ZeroShotClassifier with encoder='text', or leave out +tune"
        )
    return train_recipe(checked_task(data, recipe, seed, device, start_from), recipe, monitor or Monitor())


def checked_task(data: TrainingData, recipe: Recipe, seed: int, device: str, start_from: Model | None = None) -> Task:
    recipe.check_possible(len(data.features), len(data.class_names), data.shared_space, data.pool is not None)
    recipe.check_priors([name for name, seen in zip(data.class_names, data.seen, strict=True) if not seen])
    if start_from is not None:
        recipe.check_can_fine_tune()
        theirs = start_from.core.feature_width, start_from.classes.prototypes.shape[1]
        if theirs != (widths := (data.features.shape[1], data.prototypes.shape[1])):
            raise InvalidInputError(
                f"start_from takes features and prototypes of widths {theirs}, but the data have {widths}; start afresh"
            )
    check_device(device)
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InvalidInputError(f"seed is {seed!r}; give an integer from 0 to {2**32 - 1}")
    for warning in recipe.ignored(data.shared_space, data.pool is not None, data.pool_is_unseen):
        warnings.warn(warning, stacklevel=3)
    return Task(data, int(seed), device, parent=start_from)


def train_recipe(task: Task, recipe: Recipe, monitor: Monitor) -> TrainingResult:
    """Train the recipe's base and boosts on the task's vectors. Any tuning of the encoder is the caller's part."""
    data = task.data
    if isinstance(recipe.base_settings, AutoSettings) and from_names.starts_from_names(data):
        fit = from_names.train(recipe.base_settings, task, monitor)  # it takes any number of rows a class
    else:
        fit = train_around_scarce(trainer_of(recipe), task, monitor, needs_rows(recipe, data.shared_space))
    if not np.isfinite(fit.model.classes.records).all():
        raise TrainingError("training diverged, and the model's weights are not finite; lower the learning rate")

    rankings = fit.rankings
    if not any(ranking.round == 0 for ranking in rankings):
        rankings = (rank_by_similarity(data.class_names, data.prototypes, data.seen), *rankings)
    used, notes = recipe.settings | dict(fit.chosen), (*fit.notes, *_caveats(fit, data))
    if task.device != "cpu" and not _trained_a_network(recipe, fit):
        notes += (f"The GPU was not used: only networks train on one, and {recipe.method} trained none here.",)
    return TrainingResult(
        fit.model, recipe.method, used, rankings, notes, fit.expected, fit.candidates, fit.out_of_fold
    )


def needs_rows(recipe: Recipe, shared_space: bool) -> bool:
    return BASES[recipe.base].needs_rows or bool(recipe.boosts) or not shared_space


def trainer_of(recipe: Recipe) -> Trainer:
    def base(task: Task, monitor: Monitor) -> Fit:
        known = type(recipe.base_settings).model_fields
        fixed = {key: value for key, value in task.fixed_settings.items() if key in known}
        settings = recipe.base_settings.model_copy(update=fixed)
        if isinstance(settings, AutoSettings):
            return auto.train(settings, task, monitor)
        return train_base(recipe.base, settings, task, monitor)

    trainer: Trainer = base
    for name, settings in recipe.boosts.items():
        trainer = partial(import_module(f"zslengine.methods.boosts.{name}").train, settings, trainer)
    return trainer


def _trained_a_network(recipe: Recipe, fit: Fit) -> bool:
    tried = [BASES[candidate.name].schema for candidate in fit.candidates if candidate.name in BASES]
    is_network = any(issubclass(schema, NetworkSettings) for schema in (BASES[recipe.base].schema, *tried))
    return is_network or recipe.tunes or bool(fit.model.core.gate)


def _caveats(fit: Fit, data: TrainingData) -> Iterator[str]:
    """Say what validation could not show."""
    if fit.expected is None or fit.expected.t1 is None:
        return
    if fit.expected.s is None:
        yield "No class had a row to spare, so the balance between seen and unseen classes is not calibrated."
    if (~data.seen).sum() > data.seen.sum() / 2:
        yield (
            f"The expected accuracy is among a few of the {data.seen.sum()} seen classes at a time. "
            f"Among {(~data.seen).sum()} unseen ones, expect less."
        )
