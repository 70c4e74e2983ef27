"""Rows as short unit vectors, with their clusters and nearest neighbours."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zslengine.arrays import Floats, Indexes, blocks, top_columns, unit_rows

_WIDTH = 128
_POWER_STEPS = 3
_K_MEANS_ROUNDS = 6
_MOST_PAIRS = 1 << 28  # that an exact search compares
_CELL_ROWS, _CELLS_A_POINT = 700, 4


@dataclass(frozen=True, eq=False)
class Projection:
    """Keeps the directions in which rows vary most, so that time and memory do not grow with their width."""

    centre: Floats
    axes: Floats

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """Subspace iteration, since the covariance of wide rows would take seconds to decompose."""
        centre, width = unit_rows(rows).mean(axis=0), rows.shape[1]
        if width <= _WIDTH or len(rows) <= _WIDTH:
            return cls(centre, np.eye(width, dtype=np.float32) if width <= _WIDTH else _span(unit_rows(rows).T))
        centred, axes = unit_rows(rows) - centre, np.random.default_rng(0).standard_normal((width, _WIDTH), np.float32)
        for _ in range(_POWER_STEPS):
            axes = _span(centred.T @ (centred @ axes))
        return cls(centre, axes)

    def __call__(self, rows: Floats) -> Floats:
        return unit_rows((unit_rows(rows) - self.centre) @ self.axes)


def membership(groups: Indexes, count: int) -> Any:
    """Return the sparse matrix that sums over each group's rows, given each row's group."""
    from scipy import sparse

    rows = np.arange(len(groups))
    return sparse.csr_array((np.ones(len(groups), np.float32), (groups, rows)), (count, len(groups)))


def k_means(points: Floats, count: int, random: np.random.Generator) -> tuple[Floats, Indexes]:
    """Return the centres, and each point's."""
    centres = points[random.choice(len(points), count, replace=False)]
    for _ in range(_K_MEANS_ROUNDS):
        clusters = _exactly_nearest(points, centres, 1)[0][:, 0]
        centres = unit_rows(membership(clusters, count) @ points)
    return centres, clusters


def nearest(queries: Floats, points: Floats, count: int) -> tuple[Indexes, Floats]:
    """Return the nearest points to each query in order, and their cosines. Among very many, a few are missed."""
    count, cell_count = min(count, len(points)), len(points) // _CELL_ROWS
    if len(queries) * len(points) <= _MOST_PAIRS or cell_count <= _CELLS_A_POINT:
        return _exactly_nearest(queries, points, count)
    centres, _ = k_means(points, cell_count, np.random.default_rng(0))
    homes, cells = _exactly_nearest(queries, centres, 1)[0][:, 0], _exactly_nearest(points, centres, _CELLS_A_POINT)[0]
    found, cosines = np.empty((len(queries), count), np.int64), np.empty((len(queries), count), np.float32)
    for cell in np.unique(homes):
        asking, members = homes == cell, np.flatnonzero((cells == cell).any(axis=1))
        members = members if len(members) >= count else np.arange(len(points))
        places, cosines[asking] = _exactly_nearest(queries[asking], points[members], count)
        found[asking] = members[places]
    return found, cosines


def without_itself(found: Indexes, cosines: Floats, own: Indexes) -> tuple[Indexes, Floats]:
    """Drop each query's `own` point from what `nearest` found or, where it is not there, the farthest."""
    order = np.argsort(found == own[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(cosines, order, axis=1)


def distinct(points: Floats, *keys: Indexes) -> tuple[Indexes, Indexes]:
    """Return the first of each set of copies in order, and each point's place among those. `keys` must match too."""
    random = np.random.default_rng(0)
    digests = np.zeros(len(points), np.int64)
    multipliers = random.integers(1 << 62, size=points.shape[1] + len(keys))
    for block in blocks(len(points), points.shape[1]):
        # An encoder's last digits depend on the batch, so they are left out.
        values = np.column_stack([np.rint(points[block] * 1000), *(key[block] for key in keys)])
        digests[block] = values.astype(np.int64) @ multipliers
    _, first, inverse = np.unique(digests, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[inverse]


def _exactly_nearest(queries: Floats, points: Floats, count: int) -> tuple[Indexes, Floats]:
    found, cosines = np.empty((len(queries), count), np.int64), np.empty((len(queries), count), np.float32)
    for block in blocks(len(queries), len(points)):
        products = queries[block] @ points.T
        found[block] = top_columns(products, count)
        cosines[block] = np.take_along_axis(products, found[block], axis=1)
    return found, cosines


def _span(columns: Floats) -> Floats:
    return np.linalg.qr(columns)[0].astype(np.float32)
