"""Tuning from start to end."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError
from zslengine.methods.catalogue import resolve
from zslengine.methods.presets import QUICK
from zslengine.monitor import Monitor
from zslengine.training import TrainingResult, checked_task, train_recipe
from zslengine.tuning.corpus import Corpus

_TUNING_SHARE = 0.9  # of the progress
_FOLD_COST = 0.7  # of that of the last tuning


def train_tuned(
    data: TrainingData,
    corpus: Corpus,
    target: Path,
    method: str = "auto+tune",
    *,
    preset: str = QUICK,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
) -> tuple[TrainingResult, bool]:
    """Train a model, and say whether it takes the vectors of a tuned encoder, which is then in the folder `target`.

    If validation does not favour tuning, the result is the plain method's, with a note, and `target` stays empty.
    """
    recipe = resolve(method, preset, settings)
    if recipe.tune is None:
        raise InvalidInputError(f"method is {method!r}, which tunes no encoder; add +tune")
    corpus.check(data)
    task, monitor = checked_task(data, recipe, seed, device), monitor or Monitor()

    def untuned(reason: str, start: float) -> tuple[TrainingResult, bool]:
        result = train_recipe(task, recipe, monitor.stage("", start, 1))
        return replace(result, notes=(f"The encoder was left as it is: {reason}.", *result.notes)), False

    from zslengine.tuning import gain, learner, validation  # these load torch, which serving does without

    if not (count := validation.fold_count(data, recipe.tune, task.seed)):
        return untuned("tuning cannot be validated until two classes have two rows each", 0)
    validated = _TUNING_SHARE * _FOLD_COST * count / (_FOLD_COST * count + 1)
    folds = validation.tuned_folds(recipe.tune, task, corpus, monitor.stage("validating the tuning", 0, validated))
    before, after = gain.before_and_after(data, folds, monitor)
    verdict = f"held-out texts gave their own class {after:.1%} on average with tuning, and {before:.1%} without"
    if recipe.tune.require_gain and after <= before:
        return untuned(verdict, validated)

    with tempfile.TemporaryDirectory() as folder:
        stage, everything = monitor.stage("tuning", validated, _TUNING_SHARE), np.arange(len(data.labels))
        reader = learner.tune(recipe.tune, task, corpus, everything, Path(folder), stage.stage("", 0, 0.85))
        rows = reader.rows([*corpus.texts, *(corpus.pool or ())], stage.stage("encoding", 0.85, 1))
        pool = None if data.pool is None else rows[len(everything) :]
        tuned = data.with_vectors(rows[: len(everything)], reader.prototypes(corpus.descriptions, stage), pool)
        result = train_recipe(replace(task, data=tuned, folds=folds), recipe, monitor.stage("", _TUNING_SHARE, 1))
        shutil.copytree(folder, target, dirs_exist_ok=True)
    note = f"The encoder was tuned, so this model takes no vectors of the untuned one: {verdict}."
    return replace(result, notes=(note, *result.notes)), True
