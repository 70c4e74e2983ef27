"""Which rows of other classes a new class takes."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from zslengine.arrays import Floats, Indexes, blocks, unit_rows
from zslengine.model.layers import forward
from zslengine.model.model import Model


@dataclass(frozen=True)
class TakenShare:
    name: str  # the class that loses the rows
    taken_by: str
    taken: int
    rows: int  # of the losing class, that were checked
    share: float


@dataclass(frozen=True)
class TakenRows:
    rows: int  # that were checked
    class_count: int  # of the classes that those belong to
    shares: list[TakenShare]  # largest first


def nearest_first(model: Model, newcomers: Indexes, others: Indexes) -> Indexes:
    """Sort the positions `others` by how near their prototypes are to a newcomer's. The nearest lose most rows."""
    prototypes, nearness = model.classes.prototypes, np.empty(len(others))
    new = unit_rows(prototypes[newcomers])
    for block in blocks(len(others), len(new)):
        nearness[block] = (unit_rows(prototypes[others[block]]) @ new.T).max(axis=1)
    return others[np.argsort(-nearness, kind="stable")]


def taken_rows(model: Model, newcomers: Indexes, rows: Floats, labels: Indexes) -> TakenRows:
    """Count the rows that get one of the newcomers, picking among all classes. Classes are given by position."""
    names, counts = model.classes.names, Counter(labels.tolist())
    if not model.core.gate:  # a gate reads the raw rows, and its answer depends on which classes there are
        rows, model = forward(model.core.trunk, rows), Model(replace(model.core, trunk=()), model.classes)
        # Few rows go to a newcomer even among a few classes, and only those need scoring against thousands.
        few = np.isin(np.arange(len(names)), [*newcomers, *counts])
        at_risk = np.isin(np.flatnonzero(few)[_answers(Model(model.core, model.classes.subset(few)), rows)], newcomers)
        rows, labels = rows[at_risk], labels[at_risk]
    answers = _answers(model, rows)
    pairs = Counter(map(tuple, np.column_stack([labels, answers])[np.isin(answers, newcomers)].tolist()))
    shares = [
        TakenShare(names[label], names[answer], taken, counts[label], taken / counts[label])
        for (label, answer), taken in sorted(pairs.items())
    ]
    return TakenRows(counts.total(), len(counts), sorted(shares, key=lambda entry: -entry.share))


def _answers(model: Model, rows: Floats) -> Indexes:
    everything, answers = model.classes.in_scope("all"), np.empty(len(rows), np.int64)
    for block in blocks(len(rows), len(everything)):
        answers[block] = model.logits(rows[block], everything).argmax(axis=1)
    return answers
