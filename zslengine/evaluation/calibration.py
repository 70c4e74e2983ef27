"""Chooses the offset, the temperature and the thresholds for rejection, from scores on held-out classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, class_balanced_weights, log_sum_exp, softmax
from zslengine.evaluation.folds import some_rows
from zslengine.evaluation.metrics import Metrics, balanced_accuracy
from zslengine.evaluation.precision import Answers, answers_of
from zslengine.model.core import Calibration
from zslengine.model.rejection import Rejector, familiarity, thresholds_of

_OFFSET_CANDIDATES = 200
_TEMPERATURE_RANGE = (0.25, 1e6)
_SEARCH_STEPS = 24
_CLASSES_FOR_HALF_TRUST = 8
_CLASSES_A_SPARE_POINT = 30


@dataclass(frozen=True)
class FoldScores:
    """One fold's scores (rows x classes), for rows that its model did not train on."""

    scores: Floats
    labels: Indexes
    seen: Mask
    places: tuple[Indexes, Indexes] | None = None  # of its rows and its classes in the data, if no class is held out

    @cached_property
    def weights(self) -> Floats:
        """Weigh rows as H does: seen and unseen classes count equally, and so does each class within its group."""
        weights, seen = np.empty(len(self.labels)), self.seen[self.labels]
        for side in (seen, ~seen):
            weights[side] = class_balanced_weights(self.labels[side])
        return weights

    def with_equal_classes(self) -> "FoldScores":
        """Held-out classes bring all their rows, and kept ones a few. Thin the first down to the second."""
        seen = self.seen[self.labels]
        most = max(round(seen.sum() / self.seen.sum()), 1)
        rows = np.append(np.flatnonzero(seen), some_rows(self.labels, np.flatnonzero(~seen), most))
        return FoldScores(self.scores[rows], self.labels[rows], self.seen)

    def among_unseen(self) -> "FoldScores":
        rows, unseen = ~self.seen[self.labels], np.flatnonzero(~self.seen)
        return FoldScores(self.scores[rows][:, unseen], np.searchsorted(unseen, self.labels[rows]), self.seen[unseen])


def calibrate(
    folds: Sequence[FoldScores], temperature: float | None, unseen_offset: float | None, offset: float | None = None
) -> tuple[Calibration, Rejector | None, Metrics | None]:
    """Choose whichever value is None: the offset for the best H, then the temperature for the best likelihood.

    If the best offset is already known, `offset` gives it. Throughout this module, `offset` is in units of scores.
    """
    if not folds:
        return Calibration(temperature or 1.0, unseen_offset or 0.0), None, None
    offset = best_score_offset(folds) if offset is None else offset
    temperature = temperature or best_temperature(folds, offset)
    calibration = Calibration(temperature, offset / temperature if unseen_offset is None else unseen_offset)
    expected = expected_metrics(folds, calibration.score_offset)
    # The folds share their seen rows, so one serves, and a row is not counted twice.
    expected = expected_accuracy(expected, [folds[0].with_equal_classes()], calibration.score_offset)
    return calibration, _rejector(folds, offset), expected


def expected_metrics(folds: Sequence[FoldScores], offset: float) -> Metrics:
    t1, u, s = (list[float]() for _ in range(3))
    for fold in folds:
        hits = (fold.scores + np.float32(offset) * ~fold.seen).argmax(axis=1) == fold.labels
        unseen_hits = np.where(fold.seen, -np.inf, fold.scores).argmax(axis=1) == fold.labels
        unseen = ~fold.seen[fold.labels]
        for figures, right, side in ((t1, unseen_hits, unseen), (u, hits, unseen), (s, hits, ~unseen)):
            if side.any():
                figures.append(100 * balanced_accuracy(fold.labels[side], right[side]))
    return Metrics.of_means(t1, u, s)


def expected_accuracy(metrics: Metrics, folds: Sequence[FoldScores], offset: float = 0.0) -> Metrics:
    """Add the figures over all rows. No row may be in two of the folds."""
    labels = np.concatenate([fold.labels for fold in folds])
    answers = np.concatenate([(fold.scores + np.float32(offset) * ~fold.seen).argmax(axis=1) for fold in folds])
    if metrics.t1 is None:
        metrics = replace(metrics, s=100 * balanced_accuracy(labels, answers == labels))
    return metrics.with_answers(labels, answers)


def out_of_fold_answers(
    calibration: Calibration, folds: Sequence[FoldScores], unlike: Sequence[FoldScores] = ()
) -> Answers | None:
    """The `unlike` folds' probabilities do not speak for the model, so their answers get no weight."""
    parts = []
    for weight, fold in [*((1, fold) for fold in folds), *((0, fold) for fold in unlike)]:
        best = (logits := calibration.logits(fold.scores, fold.seen)).argmax(axis=1)
        parts.append(answers := answers_of(softmax(logits).max(axis=1), best == fold.labels, weight))
        if fold.places:
            answers["row"], answers["class"] = fold.places[0], fold.places[1][best]
    return np.concatenate(parts) if parts else None


def _rejector(folds: Sequence[FoldScores], offset: float) -> Rejector:
    return Rejector(offset, _thresholds(folds, offset), _thresholds([fold.among_unseen() for fold in folds], offset))


def seen_rejector(folds: Sequence[FoldScores]) -> Rejector:
    """Use the seen classes' thresholds for every scope, when no class could be held out."""
    return Rejector(0.0, thresholds := _thresholds(folds, 0.0), thresholds)


def _thresholds(folds: Sequence[FoldScores], offset: float) -> Floats:
    values = np.concatenate([familiarity(fold.scores, fold.seen, offset) for fold in folds])
    weights = np.concatenate([fold.weights for fold in folds])
    return thresholds_of(values, weights)


def best_score_offset(folds: Sequence[FoldScores]) -> float:
    """Return the offset that gives the best H."""
    offsets, u, s = _accuracy_by_offset(folds)
    return _best_of(offsets, u * s / np.maximum(u + s, 1e-12))


def fair_score_offset(folds: Sequence[FoldScores]) -> float:
    """H alone would give up any number of seen rows to lift a low U. Stop where they cost more than it gains."""
    offsets, u, s = _accuracy_by_offset(folds)
    # With few classes, the settings have been fitted to those very ones, and truly new classes will do worse.
    classes = len(folds[0].seen)
    worth = (classes / (classes + _CLASSES_FOR_HALF_TRUST) * u + s) / len(folds)
    # The more classes there are, the smaller the part of their rows that any one new class can take.
    is_fair = worth >= worth.max() - 0.01 * classes / _CLASSES_A_SPARE_POINT
    return _best_of(offsets, is_fair * u * s / np.maximum(u + s, 1e-12))


def _accuracy_by_offset(folds: Sequence[FoldScores]) -> tuple[Floats, Floats, Floats]:
    """A row goes to an unseen class when the offset exceeds its margin, so one pass finds U and S for every offset."""
    margins, seen_credit, unseen_credit = [], [], []
    for fold in folds:
        as_seen = np.where(fold.seen, fold.scores, -np.inf)
        as_unseen = np.where(fold.seen, -np.inf, fold.scores)
        margins.append(as_seen.max(axis=1) - as_unseen.max(axis=1))
        weights = class_balanced_weights(fold.labels)
        seen_credit.append(weights * (as_seen.argmax(axis=1) == fold.labels) / fold.seen.mean())
        unseen_credit.append(weights * (as_unseen.argmax(axis=1) == fold.labels) / (1 - fold.seen.mean()))
    margin = np.concatenate(margins)
    edges = np.quantile(margin, np.linspace(0, 1, _OFFSET_CANDIDATES + 1))
    offsets = (edges[1:] + edges[:-1]) / 2
    first_unseen = np.searchsorted(offsets, margin, side="right")
    gained, lost = (
        np.bincount(first_unseen, np.concatenate(credit), len(offsets) + 1).cumsum()
        for credit in (unseen_credit, seen_credit)
    )
    return offsets, gained[:-1], lost[-1] - lost[:-1]


def _best_of(offsets: Floats, values: Floats) -> float:
    return float(np.median(offsets[np.isclose(values, values.max())])) if values.max() else 0.0


def best_temperature(folds: Sequence[FoldScores], offset: float, smoothed: bool = False) -> float:
    shifted = [replace(fold, scores=fold.scores + np.float32(offset) * ~fold.seen) for fold in folds]

    # The loss has one minimum, so thirds of the range can be ruled out in turn. Ties favour a higher value.
    low, high = np.log(_TEMPERATURE_RANGE)
    for _ in range(_SEARCH_STEPS):
        left, right = low + (high - low) / 3, high - (high - low) / 3
        is_lower = log_loss(shifted, np.exp(left), smoothed) < log_loss(shifted, np.exp(right), smoothed)
        low, high = (low, right) if is_lower else (left, high)
    return float(np.exp((low + high) / 2))


def log_loss(folds: Sequence[FoldScores], temperature: float, smoothed: bool = False) -> float:
    """If `smoothed`, one more row is taken to be of any class, so that a few right answers do not prove certainty."""
    doubt, total = smoothed / (sum(len(fold.labels) for fold in folds) + 2), 0.0
    for fold in folds:
        logits = fold.scores * np.float32(1 / temperature)
        targets = logits[np.arange(len(logits)), fold.labels]
        if doubt:
            targets = (1 - doubt) * targets + doubt * logits.mean(axis=1)
        total += float(fold.weights @ (log_sum_exp(logits) - targets))
    return total / len(folds)
