"""Classes with too few rows to train on. They would fare worse than with none, so their rows serve as examples."""

from dataclasses import replace

import numpy as np

from zslengine.arrays import Mask
from zslengine.data import TrainingData
from zslengine.model import Model
from zslengine.monitor import Monitor
from zslengine.task import Fit, Task, Trainer

_ENOUGH_ROWS = 25


def scarce_classes(data: TrainingData) -> Mask:
    """Those with few rows, and under half as many as a well-stocked class has."""
    counts = np.bincount(data.labels, minlength=len(data.seen))
    if not data.seen.any():
        return data.seen
    return data.seen & (counts < min(_ENOUGH_ROWS, np.quantile(counts[data.seen], 0.75) / 2))


def train_around_scarce(inner: Trainer, task: Task, monitor: Monitor) -> Fit:
    data, scarce = task.data, scarce_classes(task.data)
    if not scarce.any():
        return inner(task, monitor)
    fit = inner(replace(task, data=data.with_rows(~scarce[data.labels])), monitor)
    model, records = fit.model, fit.model.classes.records.copy()
    for label in np.flatnonzero(scarce):
        records[label] = model.taught(records[label], data.prototypes[label], data.features[data.labels == label])
    # A gate has learned from the pool, where such a class's rows lie on the unseen side.
    seen = model.classes.seen if model.core.gate else data.seen
    records[scarce & seen, :, -1] += model.core.combiner.unseen_offset * model.core.combiner.temperature
    note = (
        f"{scarce.sum()} of the classes, such as {data.class_names[scarce.argmax()]!r}, have few rows, which "
        f"therefore only refine what their prototypes predict{'; they stay unseen' if model.core.gate else ''}."
    )
    classes = replace(model.classes, seen=seen, records=records)
    return replace(fit, model=Model(model.core, classes), notes=(*fit.notes, note))
