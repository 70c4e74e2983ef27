"""Whether a new model is clearly worse than an old one, judged on the same rows. Classes are known by ids here."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, blocks, unit_rows
from zslengine.evaluation.folds import rows_by_class

_LEAST_DROP = 0.02  # of accuracy
_BEYOND_LUCK = NormalDist().inv_cdf(0.99)
_CLASS_BEYOND_LUCK = NormalDist().inv_cdf(0.975)
_MOST_CLASSES_NAMED = 20
_ROWS_FOR_A_MEAN = 3
_NEAR_ONE_IN = 8  # so many of the classes count as near a row


@dataclass(frozen=True)
class ClassLoss:
    name: str
    rows: int
    old_accuracy: float
    new_accuracy: float
    taken_by: str


@dataclass(frozen=True)
class HeadToHead:
    old_version: int
    source: str
    rows: int
    old_accuracy: float
    new_accuracy: float
    clearly_worse: bool
    suffered: list[ClassLoss]


def is_clearly_worse(old_hits: Floats, new_hits: Floats, allowance: float = 0.0) -> bool:
    """A hit is 1 or 0, or NaN if that model did not answer the row. `allowance` is accuracy that may be lost anyway."""
    drop, error = _drop(old_hits, new_hits)
    one_row = 1 / min(np.isfinite(hits).sum() for hits in (old_hits, new_hits))
    return bool(drop - allowance > max(_LEAST_DROP, one_row + _BEYOND_LUCK * error))


def class_losses(
    labels: Indexes, old_hits: Floats, new_hits: Floats, new_answers: Indexes, names: Mapping[int, str]
) -> list[ClassLoss]:
    """The classes that lost most rows. After the worst, those whose loss is small or may be luck are left out."""
    found = []
    for label, rows in rows_by_class(labels).items():
        old, new = old_hits[rows], new_hits[rows]
        if np.isfinite(old).any() and (missed := (new == 0) & (old != 0)).any() and (change := _drop(old, new))[0] > 0:
            ((taker, _),) = Counter(new_answers[rows][missed].tolist()).most_common(1)
            accuracies = 100 * float(np.nanmean(old)), 100 * float(np.nanmean(new))
            loss = ClassLoss(names[label], int(np.isfinite(new).sum()), *accuracies, names[taker])
            found.append((change[0] * loss.rows, change[0] > _CLASS_BEYOND_LUCK * change[1], loss))
    found.sort(key=lambda entry: -entry[0])
    others = [loss for lost, is_clear, loss in found[1:] if is_clear and 5 * lost >= found[0][0]]
    return [found[0][2], *others][:_MOST_CLASSES_NAMED] if found else []


def _drop(old_hits: Floats, new_hits: Floats) -> tuple[float, float]:
    """The fall in accuracy, and its standard error. On rows that both models answered, this is McNemar's test."""
    old, new = (np.nan_to_num(hits - np.nanmean(hits)) / np.isfinite(hits).sum() for hits in (old_hits, new_hits))
    return float(np.nanmean(old_hits) - np.nanmean(new_hits)), float(np.linalg.norm(old - new))


def believable_labels(
    rows: Floats, before: Indexes, now: Indexes, disputed: Mask, prototypes: Mapping[int, Floats]
) -> tuple[Indexes, Indexes]:
    """Return two labels for each row, either of which is a right answer.

    A new label may be a correction, a change of policy or a mistake. So both labels stand, unless the row is
    `disputed`, and is near one of the two classes and far from the other. That is judged by the rows that kept their
    labels or, for a class without any, by the `prototypes`, which are given only if they lie in the rows' space.
    """
    kept, centre = np.flatnonzero(before == now), rows.mean(axis=0)
    members = rows_by_class(now[kept]).items()
    means = {label: rows[kept[part]].mean(axis=0) - centre for label, part in members if len(part) >= _ROWS_FOR_A_MEAN}
    first, second, undecided = before.copy(), now.copy(), disputed.copy()
    for points, origin in ((means, centre), (prototypes, 0)):
        ids = np.array(sorted(points), np.int64)
        judged = np.flatnonzero(undecided & np.isin(before, ids) & np.isin(now, ids))
        if not len(judged):
            continue
        undecided[judged], directions = False, unit_rows(np.stack([points[label] for label in ids.tolist()]))
        near_count = min(max(2, math.ceil(len(ids) / _NEAR_ONE_IN)), len(ids) - 1)
        for block in blocks(len(judged), max(len(ids), rows.shape[1])):
            at = judged[block]
            scores = (rows[at] - origin) @ directions.T
            was_near, is_near = (
                (scores > np.take_along_axis(scores, np.searchsorted(ids, labels[at])[:, None], 1)).sum(1) < near_count
                for labels in (before, now)
            )
            first[at] = np.where(is_near & ~was_near, now[at], before[at])
            second[at] = np.where(was_near & ~is_near, before[at], now[at])
    return first, second
