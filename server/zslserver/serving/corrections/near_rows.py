"""Finds near copies among vectors.

Encoders and features differ in scale, so nearness is measured against the spacing of a classifier's own training rows.
A fixed number of them sets it, which keeps the share of all rows that one correction can reach small in any space.
"""

from collections.abc import Iterator

import numpy as np

from zslengine.arrays import Floats, blocks

SPACING_ROWS = 256
_SHARE_OF_SPACING = 0.5
_FEWEST_FOR_SPACING = 32
# Shares of a row's own length. Few rows lie far apart and say little, so the radius is then kept small.
_WIDEST, _WIDEST_WITH_FEW, _ROUNDING = 0.4, 0.2, 1e-4
_NEWEST, _SHARE_WHEN_OLD = 50, 0.4
_DIRECTIONS = 32
_ROWS_FOR_DIRECTIONS = 512
_TIE = 0.05  # of the radius: an encoder's vector for one text varies a little with its batch


def radii_of(rows: Floats, typical_rows: Floats) -> Floats:
    """How far from each of `rows` a near copy may lie. `typical_rows` are up to SPACING_ROWS training rows."""
    lengths, distinct = np.linalg.norm(rows, axis=1), np.unique(typical_rows, axis=0).astype(np.float64)
    radii = lengths * (_WIDEST if len(distinct) >= _FEWEST_FOR_SPACING else _WIDEST_WITH_FEW)
    if len(distinct) > 1:
        distinct -= distinct.mean(0)
        squares = np.square(distinct).sum(1)
        gaps = squares[:, None] + squares - 2 * distinct @ distinct.T
        np.fill_diagonal(gaps, np.inf)
        radii = np.minimum(radii, _SHARE_OF_SPACING * np.sqrt(np.median(gaps.min(1).clip(0))))
    return np.maximum(radii, _ROUNDING * lengths).astype(np.float32)


def narrowed_by_age(radii: Floats) -> Floats:
    """`radii` has the newest first. If all kept their reach, a file of wrong labels would overrule much of a model."""
    return radii * np.sqrt(_NEWEST / np.arange(1, len(radii) + 1, dtype=np.float32)).clip(_SHARE_WHEN_OLD, 1)


class NearRows:
    """Rows are first compared along a few main directions. That never overstates a distance, so no copy is missed."""

    def __init__(self, rows: Floats, radii: Floats) -> None:
        self.rows, self._radii, self._centre = rows, radii, rows.mean(0)
        self._directions = _main_directions(rows, self._centre) if min(rows.shape) > 2 * _DIRECTIONS else None
        points = self._projected(rows)
        self._points, self._bounds = np.ascontiguousarray(points.T), _half_squares(points) - np.square(radii) / 2
        self.byte_count = rows.nbytes + points.nbytes

    def matches(self, rows: Floats) -> Iterator[tuple[int, int, bool]]:
        """For each row that is a near copy: its position, the first of the nearest, and whether they are the same."""
        for block in blocks(len(rows), max(len(self.rows), rows.shape[1])):
            points = self._projected(rows[block])
            closeness = points @ self._points
            closeness -= self._bounds
            least = _half_squares(points)
            for offset in np.flatnonzero(closeness.max(1) >= least).tolist():
                row, near = block.start + offset, np.flatnonzero(closeness[offset] >= least[offset])
                gaps, radii = np.linalg.norm(self.rows[near] - rows[row], axis=1), self._radii[near]
                if (within := gaps <= radii).any():
                    best = int((within & (gaps <= gaps[within].min() + _TIE * radii)).argmax())
                    yield row, int(near[best]), bool(gaps[best] <= _TIE * radii[best])

    def _projected(self, rows: Floats) -> Floats:
        return rows - self._centre if self._directions is None else (rows - self._centre) @ self._directions


def _half_squares(points: Floats) -> Floats:
    """They are a little low, so that rounding lets no copy slip."""
    return np.einsum("ij,ij->i", points, points) * np.float32(0.5 - _ROUNDING)


def _main_directions(rows: Floats, centre: Floats) -> Floats:
    some = (rows[:: -(-len(rows) // _ROWS_FOR_DIRECTIONS)] - centre).astype(np.float64)
    start = np.linalg.qr(some[:: len(some) // _DIRECTIONS][:_DIRECTIONS].T)[0]
    return np.linalg.qr(some.T @ (some @ start))[0].astype(np.float32)
