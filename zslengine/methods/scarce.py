"""Scarce classes have too few rows to train on. They are trained as unseen, and their rows serve as examples."""

from dataclasses import replace
from itertools import compress

import numpy as np

from zslengine.arrays import Indexes, Mask
from zslengine.data import TrainingData
from zslengine.evaluation.folds import FEWEST_CLASSES
from zslengine.evaluation.precision import renumbered
from zslengine.methods.task import Fit, Task, Trainer
from zslengine.model.model import Model
from zslengine.monitor import Monitor

ENOUGH_ROWS = 25
_ROWS_TO_VALIDATE = 10
_ROWS_TO_BEAT_PROTOTYPES = 5


def scarce_classes(data: TrainingData, needs_rows: bool) -> Mask:
    return scarce_among(np.bincount(data.labels, minlength=len(data.seen)), needs_rows)


def scarce_among(counts: Indexes, needs_rows: bool) -> Mask:
    """Find the classes that have few rows, and under half as many as a typical class has."""
    if not counts.any():
        return counts > 0
    # The median is weighted, so that neither many tiny classes nor one huge class decides what is typical.
    typical = np.quantile(counts, 0.5, weights=np.minimum(counts, ENOUGH_ROWS), method="inverted_cdf")
    fewest_rows = min(ENOUGH_ROWS, typical / 2)
    # Validation needs the largest few classes. This is the row count of the smallest of them.
    smallest_needed = np.sort(counts)[-FEWEST_CLASSES] if len(counts) >= FEWEST_CLASSES else 0
    if smallest_needed >= _ROWS_TO_VALIDATE:
        fewest_rows = min(fewest_rows, smallest_needed)  # keep enough classes in training to validate on
    too_little = (
        smallest_needed < max(fewest_rows, _ROWS_TO_BEAT_PROTOTYPES) or counts.sum() < FEWEST_CLASSES * ENOUGH_ROWS
    )
    if too_little and not needs_rows:
        fewest_rows = ENOUGH_ROWS  # a fit to so few rows would do worse than the prototypes alone
    return (counts > 0) & (counts < fewest_rows)


def train_around_scarce(inner: Trainer, task: Task, monitor: Monitor, needs_rows: bool) -> Fit:
    data, scarce = task.data, scarce_classes(task.data, needs_rows)
    if not scarce.any():
        return inner(task, monitor)
    fit = inner(replace(task, data=data.with_rows(~scarce[data.labels])), monitor)
    if fit.out_of_fold is not None:
        fit = replace(fit, out_of_fold=renumbered(fit.out_of_fold, "row", np.flatnonzero(~scarce[data.labels])))
    names, classes = tuple(compress(data.class_names, scarce)), fit.model.classes
    if not np.isfinite(classes.records).all():
        return fit  # `train` reports that it diverged, where `with_examples` would blame the examples
    core = replace(fit.model.core, scarce_names=names, scarce_records=classes.records[scarce])
    # A gate has learned from the pool, where a scarce class's rows count as unseen, so the class stays unseen.
    model = Model(core, classes if core.gate else replace(classes, seen=data.seen))
    examples = {data.class_names[label]: data.features[data.labels == label] for label in np.flatnonzero(scarce)}
    note = (
        f"{len(names)} of the classes, such as {names[0]!r}, have few rows, which "
        f"therefore only refine what their prototypes predict{'; they stay unseen' if core.gate else ''}."
    )
    return replace(fit, model=model.with_examples(examples), notes=(*fit.notes, note))
