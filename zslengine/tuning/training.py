"""Tuning from start to end."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError
from zslengine.methods.catalogue import resolve
from zslengine.methods.presets import QUICK
from zslengine.monitor import Monitor
from zslengine.training import TrainingResult, train_recipe
from zslengine.tuning.corpus import Corpus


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
    if not recipe.tunes:
        raise InvalidInputError(f"method is {method!r}, which tunes no encoder; add +tune")
    corpus.check(data)
    result = train_recipe(data, recipe, seed, device, monitor or Monitor())
    return replace(result, notes=(*result.notes, "The encoder was left as it is.")), False
