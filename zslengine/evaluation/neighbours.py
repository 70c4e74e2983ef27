"""Finds the classes whose prototypes are nearest by cosine, a tile of pairs at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from zslengine.arrays import SMALLEST_NORM, Floats, Indexes, Mask, blocks, top_columns

# Candidates are picked in float32 and then measured in float64. One more than is used absorbs the rounding.
_CANDIDATES = 4
_TILE = 768
_UNSEEN, _SEEN = 0, 1


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For some unseen classes, the nearest unseen classes and the nearest seen ones.

    Both tables are 2 x classes x candidates, nearest first. An empty place has the position -1 and the cosine -inf.
    """

    classes: Indexes  # ascending positions
    positions: Indexes
    cosines: Floats
    class_count: int  # of all the classes that they were found among

    def distances(self, seen: bool) -> Floats:
        return 1 - self.cosines[_SEEN if seen else _UNSEEN]

    def of_any_kind(self, count: int) -> tuple[Indexes, Floats]:
        """Each class's nearest classes, and their distances."""
        positions, cosines = _best(np.hstack([*self.positions]), np.hstack([*self.cosines]))
        return positions[:, :count], 1 - cosines[:, :count]


def find_neighbours(
    prototypes: Floats, seen: Mask, classes: Indexes, earlier: Neighbours | None = None, moved: Indexes | None = None
) -> Neighbours:
    """What `earlier` found among other classes is not looked for again.

    `moved` has each of those classes' position now, or -1 if it has changed. Without it, classes were only appended.
    """
    shape = 2, len(classes), _CANDIDATES
    found = Neighbours(classes, np.full(shape, -1), np.full(shape, -np.inf), len(seen))
    is_known, is_new = np.zeros(len(classes), bool), np.ones(len(seen), bool)
    if earlier is not None:
        moved = np.arange(earlier.class_count) if moved is None else moved
        positions, is_empty = moved[earlier.positions], earlier.positions < 0
        intact = np.isin(moved[earlier.classes], classes) & ((positions >= 0) | is_empty).all(axis=(0, 2))
        places = classes.searchsorted(moved[earlier.classes[intact]])
        found.positions[:, places] = np.where(is_empty, -1, positions)[:, intact]
        found.cosines[:, places] = earlier.cosines[:, intact]
        is_known[places], is_new[moved[moved >= 0]] = True, False
    _complete(found, prototypes, seen, is_known, is_new)
    return found


def _complete(found: Neighbours, prototypes: Floats, seen: Mask, is_known: Mask, is_new: Mask) -> None:
    """Compare the classes whose neighbours are known with the new classes, and the others with all."""
    before, known, unknown = found.positions.copy(), np.flatnonzero(is_known), np.flatnonzero(~is_known)
    _search_among(found, prototypes, unknown)
    others = ~np.isin(np.arange(len(seen)), found.classes[unknown])
    for kind, of_kind in ((_UNSEEN, ~seen), (_SEEN, seen)):
        _search(found, prototypes, kind, unknown, np.flatnonzero(of_kind & others))
        _search(found, prototypes, kind, known, np.flatnonzero(of_kind & is_new))
        _measure(found, prototypes, kind, np.flatnonzero((found.positions[kind] != before[kind]).any(axis=1)))


def _search(found: Neighbours, prototypes: Floats, kind: int, places: Indexes, rivals: Indexes) -> None:
    for some in _tiles(places if len(rivals) else places[:0]):
        directions = _directions(prototypes, found.classes[some])
        # A few classes take wide tiles, since each tile has a fixed cost.
        for others in _tiles(rivals, _TILE if len(some) > _TILE // 4 else 4 * _TILE):
            is_range = others[-1] - others[0] + 1 == len(others)  # then the prototypes need no copying
            rows = prototypes[others[0] : others[-1] + 1] if is_range else prototypes[others]
            cosines = directions @ rows.T
            cosines /= _lengths(rows)
            _offer(found, kind, some, others, cosines)


def _search_among(found: Neighbours, prototypes: Floats, places: Indexes) -> None:
    """Each pair is multiplied once, and serves both of its classes."""
    tiles = list(_tiles(places))
    for index, some in enumerate(tiles):
        directions = _directions(prototypes, found.classes[some])
        for others in tiles[: index + 1]:
            cosines = directions @ _directions(prototypes, found.classes[others]).T
            if others is some:
                np.fill_diagonal(cosines, -np.inf)
            else:
                _offer(found, _UNSEEN, others, found.classes[some], cosines.T)
            _offer(found, _UNSEEN, some, found.classes[others], cosines)


def _offer(found: Neighbours, kind: int, places: Indexes, rivals: Indexes, cosines: Floats) -> None:
    """Keep the rivals that are nearer than a candidate so far. After the first tiles, few classes have any."""
    gaining = np.flatnonzero(cosines.max(axis=1) > found.cosines[kind, places, -1])
    places, cosines = places[gaining], cosines[gaining]
    best = top_columns(cosines, min(_CANDIDATES, len(rivals)))
    found.positions[kind, places], found.cosines[kind, places] = _best(
        np.hstack([found.positions[kind, places], rivals[best]]),
        np.hstack([found.cosines[kind, places], np.take_along_axis(cosines, best, axis=1)]),
    )


def _measure(found: Neighbours, prototypes: Floats, kind: int, places: Indexes) -> None:
    for block in blocks(len(places), 2 * _CANDIDATES * prototypes.shape[1]):
        some = places[block]
        positions = found.positions[kind, some]
        own, theirs = (_directions(prototypes, part, np.float64) for part in (found.classes[some], positions))
        cosines = np.where(positions < 0, -np.inf, np.vecdot(own[:, None], theirs))
        found.positions[kind, some], found.cosines[kind, some] = _best(positions, cosines)


def _best(positions: Indexes, cosines: Floats) -> tuple[Indexes, Floats]:
    """Of equally near classes the first wins, and an empty place wins over a class's pairing with itself."""
    order = np.lexsort((positions, -cosines), axis=1)[:, :_CANDIDATES]
    return np.take_along_axis(positions, order, axis=1), np.take_along_axis(cosines, order, axis=1)


def _directions(prototypes: Floats, positions: Indexes, kind: type = np.float32) -> Floats:
    rows: Floats = prototypes[positions].astype(kind, copy=False)
    rows /= _lengths(rows)[..., None]
    return rows


def _lengths(rows: Floats) -> Floats:
    return np.maximum(np.sqrt(np.vecdot(rows, rows)), SMALLEST_NORM)


def _tiles(values: Indexes, size: int = _TILE) -> Iterator[Indexes]:
    return (values[start : start + size] for start in range(0, len(values), size))
