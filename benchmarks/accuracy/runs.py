"""One training and its figures."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from zslclient.files.readers.dataset import Dataset
from zslengine import Model, Monitor, TrainingData, evaluate
from zslengine.arrays import Indexes, random_stream
from zslengine.evaluation.pools import PoolPredictions
from zslengine.methods.boosts import harst
from zslengine.methods.catalogue import Recipe
from zslengine.methods.settings import HarstSettings
from zslengine.methods.task import Fit, PseudoLabels, Task
from zslengine.model.layers import forward_in_blocks
from zslengine.training import trainer_of

Figures = dict[str, Any]


@dataclass(frozen=True)
class Run:
    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    pool: str = ""  # test-unseen or test
    outside: bool = False  # half of the test rows may be in the pool, and the other half are scored
    watch_rounds: bool = False
    # The oracles, which know test labels. Classes are positions in the data set.
    synthesis_factors: tuple[float, ...] = ()
    revealed_classes: tuple[int, ...] = ()
    revealed_rows: int = 0


def measure(dataset: Dataset, run: Run, recipe: Recipe, device: str, monitor: Monitor) -> Figures:
    offered, scored = _test_rows(dataset, run)
    fitted = dataset.lists["trainval"]
    data = TrainingData(
        dataset.features[fitted],
        dataset.labels[fitted],
        dataset.class_names,
        dataset.prototypes,
        shared_space=dataset.shared_space,
        pool=dataset.features[offered] if run.pool else None,
        pool_is_unseen=run.pool == "test-unseen",
    )
    task, rounds = _task(data, run, dataset.labels[offered], device), list[Indexes]()
    started = time.perf_counter()
    fit = _train_watching(recipe, task, monitor, rounds) if run.watch_rounds else trainer_of(recipe)(task, monitor)
    seconds = time.perf_counter() - started

    rows, labels = dataset.features[scored].astype(np.float32), dataset.labels[scored]
    metrics, unseen = evaluate(fit.model, rows, labels), ~data.seen[labels]
    guesses = PoolPredictions(fit.model, rows[unseen], ~data.seen).labels if unseen.any() else labels[:0]
    return {key: getattr(metrics, key) for key in ("t1", "u", "s", "h")} | {
        "seconds": seconds,
        "chosen": dict(fit.chosen),
        "gate_error": _gate_error(fit.model, rows, unseen),
        "confusions": _confusions(labels[unseen], guesses),
        "rounds": [_confusions(dataset.labels[offered], guessed) for guessed in rounds],
        "hard": [sorted(ranking.hard_names) for ranking in fit.rankings if ranking.round],
    }


def _test_rows(dataset: Dataset, run: Run) -> tuple[Indexes, Indexes]:
    """The rows that a pool holds, and those that are scored. Neither the split nor the order tells of a label."""
    rows = np.concatenate([dataset.lists["test_seen"], dataset.lists["test_unseen"]])
    rows = random_stream(0, "test rows").permutation(rows)
    offered, scored = (rows[::2], rows[1::2]) if run.outside else (rows, rows)
    return offered[np.isin(offered, dataset.lists["test_unseen"])] if run.pool == "test-unseen" else offered, scored


def _task(data: TrainingData, run: Run, pool_labels: Indexes, device: str) -> Task:
    task = Task(data, run.seed, device)
    if run.synthesis_factors:
        task = replace(task, synthesis_factors=np.array(run.synthesis_factors))
    if run.revealed_classes:
        rows = np.flatnonzero(np.isin(pool_labels, run.revealed_classes))[: run.revealed_rows]
        task = replace(task, pseudo_labels=PseudoLabels(rows, pool_labels[rows]))
    return task


def _train_watching(recipe: Recipe, task: Task, monitor: Monitor, rounds: list[Indexes]) -> Fit:
    """Train under HarST, and note how each round's model labels the pool."""
    boosts = dict(recipe.boosts)
    settings = boosts.pop("harst")
    assert isinstance(settings, HarstSettings)

    def watched(task: Task, monitor: Monitor) -> Fit:
        fit = trainer_of(replace(recipe, boosts=boosts))(task, monitor)
        assert task.data.pool is not None
        rounds.append(PoolPredictions(fit.model, task.data.pool, task.data.pool_classes).labels)
        return fit

    return harst.train(settings, watched, task, monitor)


def _gate_error(model: Model, rows: Any, unseen: Any) -> float | None:
    """The mean of the two sides' shares of rows sent the wrong way, in percent."""
    if not model.core.gate or unseen.all() or not unseen.any():
        return None
    wrong = (forward_in_blocks(model.core.gate, rows)[:, 0] > 0) != unseen
    return float(50 * (wrong[unseen].mean() + wrong[~unseen].mean()))


def _confusions(labels: Indexes, guesses: Indexes) -> list[list[int]]:
    """(true class, predicted class, rows)."""
    pairs, counts = np.unique(np.column_stack([labels, guesses]), axis=0, return_counts=True)
    return np.column_stack([pairs, counts]).tolist()
