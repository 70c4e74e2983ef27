"""Chooses how the seen classes are told apart: by the starting model, by logistic regression, or by a blend."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from zslengine.arrays import Floats, Indexes
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import FoldScores, best_temperature, log_loss
from zslengine.evaluation.folds import some_rows
from zslengine.evaluation.metrics import balanced_accuracy
from zslengine.methods.auto.logistic import Logistic
from zslengine.methods.closed_form.search import MeasuredFold
from zslengine.methods.covariance import ClassStatistics
from zslengine.methods.task import Candidate
from zslengine.model.layers import TrunkLayer, forward_in_blocks
from zslengine.monitor import Monitor

_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)
_STRONG_PENALTY = 1.0  # this suits noisy labels, and classes that overlap
_ROWS_THAT_OUTWEIGH_A_PROTOTYPE = 25
_LEAST_GAIN = 2.0  # in the log-likelihood of all validation rows together; less is as likely to be luck


@dataclass(frozen=True)
class SeenBlend:
    logistic: Logistic
    share: float  # of the logistic regression
    scale: float  # turns its logits into scores as sharp as the starting model's
    # These two scale and raise the blend, which matters only to how it competes with unseen classes.
    gain: float = 1.0
    shift: float = 0.0

    def mix(self, start: Floats, logistic: Floats) -> Floats:
        """Blend two heads. What the starting head's classes have in common stays, since unseen classes have it too."""
        common = start.mean(axis=0)
        mixed = common + self.gain * ((1 - self.share) * (start - common) + self.share * self.scale * logistic)
        mixed[:, -1] += self.shift
        return mixed


@dataclass(frozen=True)
class SeenChoice:
    blend: SeenBlend
    logistic_heads: Sequence[Floats]  # of each fold
    candidate: Candidate


def logistic_head(
    logistic: Logistic,
    data: TrainingData,
    rows: Indexes,
    statistics: ClassStatistics,
    layers: Sequence[TrunkLayer],
    monitor: Monitor,
) -> Floats:
    """Fit on these of the data's rows, which must hold every class that `statistics` measured."""
    classes, labels = np.unique(data.labels[rows], return_inverse=True)
    centred = forward_in_blocks(layers, data.features[rows]) - statistics.centre
    return logistic.fit(statistics, centred, labels, data.prototypes[classes], monitor)


def fold_head(
    logistic: Logistic,
    data: TrainingData,
    fold: MeasuredFold,
    most_rows: int,
    layers: Sequence[TrunkLayer],
    monitor: Monitor,
) -> Floats:
    source = fold.split.source(data)
    rows = some_rows(source.labels, fold.split.fit_rows, most_rows)
    return logistic_head(logistic, source, rows, fold.statistics, layers, monitor)


def held_out_scores(folds: Sequence[MeasuredFold], heads: Sequence[Floats]) -> list[FoldScores]:
    return [
        replace(fold.scores(head[:, None]), places=(fold.split.seen_rows, fold.split.kept))
        for fold, head in zip(folds, heads, strict=True)
    ]


def choose_seen_blend(
    data: TrainingData,
    folds: Sequence[MeasuredFold],
    starts: Sequence[Floats],
    layers: Sequence[TrunkLayer],
    most_rows: int,
    monitor: Monitor,
) -> SeenChoice:
    """Choose by the likelihood of held-out rows, which is steadier than accuracy when they are few.

    `starts` has the starting model's head for each fold. A fit takes at most `most_rows` rows of a class.
    """
    count = sum(len(fold.labels) for fold in folds)

    def judged(heads: Sequence[Floats]) -> tuple[float, float]:
        scores = held_out_scores(folds, heads)
        temperature = best_temperature(scores, 0, smoothed=True)
        return count * log_loss(scores, temperature, smoothed=True), temperature

    def fitted(logistic: Logistic) -> list[Floats]:
        return [fold_head(logistic, data, fold, most_rows, layers, monitor) for fold in folds]

    logistic = Logistic(uses_prototypes=data.shared_space)
    changes: list[dict[str, float | bool]] = [{"penalty": _STRONG_PENALTY}]
    if data.shared_space and len(data.labels) < _ROWS_THAT_OUTWEIGH_A_PROTOTYPE * data.seen.sum():
        changes.append({"uses_prototypes": False})  # names may be mere codes
    heads = fitted(logistic)
    loss, temperature = judged(heads)
    for done, change in enumerate(changes, 1):
        monitor.report(done, len(changes) + 1)
        other = replace(logistic, **change)  # type: ignore[arg-type]
        other_heads = fitted(other)
        other_loss, other_temperature = judged(other_heads)
        if other_loss < loss - _LEAST_GAIN:
            logistic, heads, loss, temperature = other, other_heads, other_loss, other_temperature

    scale = judged(starts)[1] / temperature
    blends = [SeenBlend(logistic, share, scale) for share in _SHARES]
    losses = np.array([judged(list(map(blend.mix, starts, heads)))[0] for blend in blends])
    # Each blend counts by its likelihood, so a few rows give a middle way, and many rows decide.
    odds = np.exp((losses.min() - losses) / _LEAST_GAIN)
    blend = SeenBlend(logistic, round(float(odds @ _SHARES / odds.sum()), 2), scale)
    scores = held_out_scores(folds, heads)
    accuracy = np.mean([balanced_accuracy(s.labels, s.scores.argmax(axis=1) == s.labels) for s in scores])
    tried = Candidate(
        "logistic regression among the seen classes", asdict(logistic), 100 * float(accuracy), blend.share
    )
    return SeenChoice(blend, heads, tried)
