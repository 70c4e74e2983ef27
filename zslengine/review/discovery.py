"""Groups the rows of a pool that fit no class, or that split one."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes, unit_rows
from zslengine.evaluation.pools import PoolPredictions
from zslengine.model.model import Model

_GROUP_ROWS = 10


@dataclass(frozen=True, eq=False)
class Group:
    rows: Indexes  # the most typical first
    nearest_class: int
    splits: bool
    score: float


def discover(model: Model, pool: Floats, count: int) -> list[Group]:
    """Likeliest new class first."""
    classes, shares = PoolPredictions(model, pool, model.classes.in_scope("all")).likeliest_classes(1)
    points, free, groups = unit_rows(pool), np.arange(len(pool)), list[Group]()
    while len(groups) < count and len(free) >= _GROUP_ROWS:
        seed = free[shares[free, 0].argmin()]
        rows = free[np.argsort(-points[free] @ points[seed])[:_GROUP_ROWS]]
        groups.append(Group(rows, int(np.bincount(classes[rows, 0]).argmax()), False, float(1 - shares[seed, 0])))
        free = np.setdiff1d(free, rows)
    return groups
