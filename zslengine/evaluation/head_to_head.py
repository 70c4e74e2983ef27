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


def is_clearly_worse(old_right: Mask, new_right: Mask, allowance: float = 0.0) -> bool:
    """McNemar's test, with a least drop that matters. `allowance` is the share of the rows that may be lost anyway."""
    lost, gained = int((old_right & ~new_right).sum()), int((new_right & ~old_right).sum())
    drop = lost - gained - allowance * len(old_right)
    return drop > _LEAST_DROP * len(old_right) and drop - 1 > _BEYOND_LUCK * math.sqrt(lost + gained)


def class_losses(
    labels: Indexes, old_right: Mask, new_right: Mask, new_answers: Indexes, names: Mapping[int, str]
) -> list[ClassLoss]:
    """The classes that lost most rows, leaving out those whose loss is small beside the worst."""
    members = rows_by_class(labels)
    net = Counter({label: int(old_right[rows].sum() - new_right[rows].sum()) for label, rows in members.items()})
    worst, losses = (+net).most_common(_MOST_CLASSES_NAMED), []
    for label, count in worst:
        if 5 * count >= worst[0][1]:
            rows = members[label]
            ((taker, _),) = Counter(new_answers[rows][old_right[rows] & ~new_right[rows]].tolist()).most_common(1)
            old, new = (100 * float(right[rows].mean()) for right in (old_right, new_right))
            losses.append(ClassLoss(names[label], len(rows), old, new, names[taker]))
    return losses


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
