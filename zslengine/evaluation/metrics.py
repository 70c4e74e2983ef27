"""How often a model is right, in percent: over all rows, and averaged over classes as the papers report it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist, fmean, harmonic_mean

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Indexes, Mask, blocks, class_balanced_weights
from zslengine.checks import checked_labels, checked_matrix
from zslengine.model.model import Model

# In standard deviations above the mean: blind guesses get this far once in a hundred tries.
_BEYOND_LUCK = NormalDist().inv_cdf(0.99)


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
    precision: float | None = None  # of the rows given this class, the share that are its own; None if it got none


@dataclass(frozen=True)
class Metrics:
    """A figure is None if there are no test rows of the kind that it needs."""

    t1: float | None
    u: float | None
    s: float | None
    h: float | None
    classes: tuple[ClassAccuracy, ...]
    accuracy: float | None = None  # the share of all rows that are right, picking among all classes
    rows: int = 0  # that `accuracy` rests on
    # What the same answers would get if dealt to the rows at random, and whether `accuracy` is above that by more than
    # luck explains. Both need rows of two classes.
    chance: float | None = None
    beats_chance: bool | None = None
    trained_rows: int = 0  # how many of `rows` the model has also learned from; only a server can tell

    @classmethod
    def of_means(
        cls, t1: Sequence[float], u: Sequence[float], s: Sequence[float], classes: tuple[ClassAccuracy, ...] = ()
    ) -> "Metrics":
        h = float(harmonic_mean([fmean(u), fmean(s)])) if u and s else None
        return cls(fmean(t1) if t1 else None, fmean(u) if u else None, fmean(s) if s else None, h, classes)

    def with_answers(self, labels: Indexes, answers: Indexes) -> "Metrics":
        """Fill in the figures over all rows, from each row's class and the class that it was given."""
        size = int(max(labels.max(initial=0), answers.max(initial=0))) + 1
        counts, given = np.bincount(labels, minlength=size), np.bincount(answers, minlength=size)
        return self._with_counts(counts, given, int((labels == answers).sum()))

    def _with_counts(self, counts: Indexes, given: Indexes, hits: int) -> "Metrics":
        rows = int(counts.sum())
        counted = replace(self, accuracy=100 * hits / rows if rows else None, rows=rows)
        if np.count_nonzero(counts) < 2:
            return counted
        # These are the exact mean and variance of the hits over all shuffles of the answers. Shuffling allows for
        # unbalanced classes: a model that always names the commonest gets just the mean.
        pairs = counts.astype(np.float64) * given
        mean = pairs.sum() / rows
        variance = (pairs.sum() ** 2 - pairs @ (counts + given - 1)) / (rows * (rows - 1)) + mean - mean**2
        beats = hits - 0.5 - mean > _BEYOND_LUCK * np.sqrt(max(variance, 0))
        return replace(counted, chance=float(100 * mean / rows), beats_chance=bool(beats))


def evaluate(model: Model, features: ArrayLike, labels: ArrayLike) -> Metrics:
    """Score a model on test rows. A label is a class's name, or its position in `model.class_names()`."""
    rows = checked_matrix(features, "features", model.core.feature_width)
    return evaluate_stream(model, [(rows, checked_labels(labels, model.classes.names, len(rows)))])


def evaluate_stream(model: Model, batches: Iterable[tuple[Floats, Indexes]], with_mistakes: bool = False) -> Metrics:
    names, seen = model.classes.names, model.classes.seen
    everything, unseen = np.ones(len(names), bool), np.flatnonzero(~seen)
    counts, given, hits, unseen_hits = np.zeros((4, len(names)), np.int64)
    mistakes, unseen_mistakes = (defaultdict[int, Counter[str]](Counter) for _ in range(2))

    def score(labels: Indexes, guesses: Indexes, right: Indexes, wrong: Mapping[int, Counter[str]]) -> None:
        np.add.at(right, labels, guesses == labels)
        for label, guess in np.column_stack([labels, guesses])[(guesses != labels) & with_mistakes].tolist():
            wrong[label][names[guess]] += 1

    for features, batch_labels in batches:
        for block in blocks(len(features), max(features.shape[1], len(names))):
            rows, labels = features[block], batch_labels[block]
            np.add.at(counts, labels, 1)
            answers = model.logits(rows, everything).argmax(axis=1)
            np.add.at(given, answers, 1)
            score(labels, answers, hits, mistakes)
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
            precision=float(100 * hits[label] / given[label]) if given[label] else None,
        )
        for label in np.flatnonzero(counts).tolist()
    )
    t1 = [entry.unseen_accuracy for entry in classes if entry.unseen_accuracy is not None]
    u, s = ([entry.accuracy for entry in classes if entry.seen == side] for side in (False, True))
    return Metrics.of_means(t1, u, s, classes)._with_counts(counts, given, int(hits.sum()))


def balanced_accuracy(labels: Indexes, hits: Mask) -> float:
    """Return the share of each class's rows that are hits, averaged over classes. Among unseen classes, this is T1."""
    return float(class_balanced_weights(labels) @ hits)
