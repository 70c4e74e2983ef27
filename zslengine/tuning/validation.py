"""Validation for tuning. A tuned encoder knows its own training texts too well, so each fold tunes one of its own."""

import math
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from zslengine.data import TrainingData
from zslengine.evaluation.folds import Fold, class_folds, row_folds
from zslengine.methods.settings import TuneSettings
from zslengine.methods.task import Task
from zslengine.monitor import Monitor
from zslengine.tuning.corpus import Corpus
from zslengine.tuning.learner import tune

_MOST_FOLDS = 4
_ROWS_WANTED = 75


def tuned_folds(settings: TuneSettings, task: Task, corpus: Corpus, monitor: Monitor) -> tuple[Fold, ...]:
    """Return folds of both kinds, each with the vectors of an encoder that met nothing that the fold holds out."""
    data, folds = task.data, list[Fold]()
    plans, saved = _plans(data, settings.folds, task.seed), monitor.restore()
    for number, (by_rows, by_classes) in enumerate(plans):
        features, prototypes = f"features/{number}", f"prototypes/{number}"
        needed = np.concatenate([by_rows.fit_rows, by_rows.seen_rows])
        if len(saved.get(features, ())) != len(needed):
            stage = monitor.stage(f"fold {number + 1}", number / len(plans), (number + 1) / len(plans))
            with tempfile.TemporaryDirectory() as folder:
                fit_rows = (by_classes or by_rows).fit_rows
                reader = tune(settings, task, corpus, fit_rows, Path(folder), stage.stage("", 0, 0.85))
                saved[features] = reader.rows([corpus.texts[row] for row in needed], stage.stage("encoding", 0.85, 1))
                saved[prototypes] = reader.prototypes(corpus.descriptions, stage)
            monitor.replace_checkpoint(partial(dict, saved))
        rows = np.zeros_like(data.features)
        rows[needed] = saved[features]
        vectors = data.with_vectors(rows, saved[prototypes], data.pool)
        folds += [replace(fold, vectors=vectors) for fold in (by_rows, by_classes) if fold]
    return tuple(folds)


def fold_count(data: TrainingData, settings: TuneSettings, seed: int) -> int:
    return len(_plans(data, settings.folds, seed))


def _plans(data: TrainingData, count: int | None, seed: int) -> list[tuple[Fold, Fold | None]]:
    """Each encoder is kept from a fifth of the rows, and if there are enough classes, from a quarter of those too."""
    labels, by_rows = data.labels, row_folds(data, count or _MOST_FOLDS, seed)
    if by_rows and count is None:
        by_rows = by_rows[: math.ceil(_ROWS_WANTED / len(by_rows[0].seen_rows))]
    plans: list[tuple[Fold, Fold | None]] = []
    for number, fold in enumerate(by_rows):
        rows = np.concatenate([fold.fit_rows, fold.seen_rows])
        if not (by_classes := class_folds(labels[rows], _MOST_FOLDS, seed)):
            plans.append((fold, None))
            continue
        other = by_classes[number % len(by_classes)]
        fit_rows, seen_rows = (part[np.isin(labels[part], other.kept)] for part in (fold.fit_rows, fold.seen_rows))
        plans.append((fold, Fold(other.kept, other.held_out, fit_rows, seen_rows, rows[other.unseen_rows])))
    return plans
