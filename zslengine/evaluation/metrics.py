"""Accuracy as the field reports it: for each class, then averaged over classes, in percent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, harmonic_mean

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Indexes, Mask, blocks, class_balanced_weights
from zslengine.checks import checked_labels, checked_matrix
from zslengine.model.model import Model


@dataclass(frozen=True)
class ClassAccuracy:
    name: str
    seen: bool
    rows: int
    accuracy: float  # picking among all classes
    unseen_accuracy: float | None  # picking among unseen classes
    # On request, these count the class's rows that each other class took, in those two cases.
    mistakes: Mapping[str, int] = field(default_factory=dict, hash=False)
    unseen_mistakes: Mapping[str, int] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Metrics:
    """A figure is None if there are no test rows of the kind that it needs."""

    t1: float | None
    u: float | None
    s: float | None
    h: float | None
    classes: tuple[ClassAccuracy, ...]

    @classmethod
    def of_means(
        cls, t1: Sequence[float], u: Sequence[float], s: Sequence[float], classes: tuple[ClassAccuracy, ...] = ()
    ) -> "Metrics":
        h = float(harmonic_mean([fmean(u), fmean(s)])) if u and s else None
        return cls(fmean(t1) if t1 else None, fmean(u) if u else None, fmean(s) if s else None, h, classes)


def evaluate(model: Model, features: ArrayLike, labels: ArrayLike) -> Metrics:
    """Score a model on test rows. A label is a class's name, or its position in `model.class_names()`."""
    rows = checked_matrix(features, "features", model.core.feature_width)
    return evaluate_stream(model, [(rows, checked_labels(labels, model.classes.names, len(rows)))])


def evaluate_stream(model: Model, batches: Iterable[tuple[Floats, Indexes]], with_mistakes: bool = False) -> Metrics:
    names, seen = model.classes.names, model.classes.seen
    everything, unseen = np.ones(len(names), bool), np.flatnonzero(~seen)
    counts, hits, unseen_hits = np.zeros((3, len(names)), np.int64)
    mistakes, unseen_mistakes = (defaultdict[int, Counter[str]](Counter) for _ in range(2))

    def score(labels: Indexes, guesses: Indexes, right: Indexes, wrong: Mapping[int, Counter[str]]) -> None:
        np.add.at(right, labels, guesses == labels)
        for label, guess in np.column_stack([labels, guesses])[(guesses != labels) & with_mistakes].tolist():
            wrong[label][names[guess]] += 1

    for features, batch_labels in batches:
        for block in blocks(len(features), max(features.shape[1], len(names))):
            rows, labels = features[block], batch_labels[block]
            np.add.at(counts, labels, 1)
            score(labels, model.logits(rows, everything).argmax(axis=1), hits, mistakes)
            rows, labels = rows[~seen[labels]], labels[~seen[labels]]
            if len(rows):
                score(labels, unseen[model.logits(rows, ~seen).argmax(axis=1)], unseen_hits, unseen_mistakes)

    classes = tuple(
        ClassAccuracy(
            name=names[label],
            seen=bool(seen[label]),
            rows=int(counts[label]),
            accuracy=float(100 * hits[label] / counts[label]),
            unseen_accuracy=None if seen[label] else float(100 * unseen_hits[label] / counts[label]),
            mistakes=dict(mistakes[label]),
            unseen_mistakes=dict(unseen_mistakes[label]),
        )
        for label in np.flatnonzero(counts).tolist()
    )
    t1 = [entry.unseen_accuracy for entry in classes if entry.unseen_accuracy is not None]
    u, s = ([entry.accuracy for entry in classes if entry.seen == side] for side in (False, True))
    return Metrics.of_means(t1, u, s, classes)


def balanced_accuracy(labels: Indexes, hits: Mask) -> float:
    """Return the share of each class's rows that are hits, averaged over classes. Among unseen classes, this is T1."""
    return float(class_balanced_weights(labels) @ hits)
