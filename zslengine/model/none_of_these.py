"""Rejects the rows that are like those labelled "none of these". It sits beside a model, and needs no training.

It is the nearest-neighbour rule, between those rows and the examples of the class that the model picked. So it serves
rows of any number of topics, and takes little from a class whose own examples are closer.
"""

from collections.abc import Mapping

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, blocks, top_columns, unit_rows
from zslengine.model.model import Model
from zslengine.model.records.cosine import CosineBuilder

# A class with few examples has none near many of its rows, so "none of these" must then win by more. The ratio of
# squared distances was chosen on held-out training rows of BANKING77 and CLINC150.
_LEAST_RATIO, _MOST_RATIO, _HALFWAY_EXAMPLES = 0.6, 1.1, 20
_SURE_RATIO = 0.25  # within half the distance to the nearest example, a row is nearer whatever its class
_NEAR_COPY = 0.02  # the squared distance at a cosine of 0.99
_ROUNDING = 1e-5
_RIVALS_A_ROW = 2


def rival_classes(model: Model, rows: Floats) -> Indexes:
    """For each row of no class, the positions of the classes that would take it. The last is a seen one, if any is."""
    everything, found = model.classes.in_scope("all"), []
    for block in blocks(len(rows), len(everything)):
        logits = model.logits(rows[block], everything)
        best_seen = np.where(model.classes.seen | ~model.classes.seen.any(), logits, -np.inf).argmax(axis=1)
        found.append(np.column_stack([top_columns(logits, min(_RIVALS_A_ROW, len(everything))), best_seen]))
    return np.concatenate(found)


class NoneOfThese:
    def __init__(self, model: Model, rows: Floats, rivals: Indexes, examples: Mapping[int, Floats]) -> None:
        """`rivals` is from `rival_classes`, and `examples` has some rows of those classes, by position."""
        self._centre = unit_rows(rows).mean(axis=0)  # distances stay exact where all rows point much the same way
        self._rows = _Points(self._placed(rows))
        self._classes: dict[int, tuple[_Points, float]] = {}
        builder, nearest = model.core.record_builder, np.full(len(rows), np.inf, np.float32)
        prototype_is_an_example = isinstance(builder, CosineBuilder) and not builder.cross_modal
        for position in np.unique(rivals).tolist():
            members = examples.get(position, rows[:0])
            ratio = _LEAST_RATIO + (_MOST_RATIO - _LEAST_RATIO) * len(members) / (len(members) + _HALFWAY_EXAMPLES)
            if prototype_is_an_example:
                members = np.vstack([members, model.classes.prototypes[position]])
            if len(members):
                self._classes[position] = (points := _Points(self._placed(members))), ratio
                near = (rivals == position).any(axis=1)
                nearest[near] = np.minimum(nearest[near], points.distances(self._rows.points[near]).min(axis=1))
        self._radii = np.where(np.isfinite(nearest), _SURE_RATIO * nearest, _NEAR_COPY).astype(np.float32)

    @property
    def bytes_a_row(self) -> int:
        return self._rows.points.nbytes + max((part.points.nbytes for part, _ in self._classes.values()), default=0)

    @property
    def byte_count(self) -> int:
        return self._rows.points.nbytes + sum(part.points.nbytes for part, _ in self._classes.values())

    def rejects(self, rows: Floats, best: Indexes, are_its_own: bool = False) -> Mask:
        """`best` is each row's class. If the rows `are_its_own`, in order, each is judged by the others alone."""
        rejected = np.empty(len(rows), bool)
        for block in blocks(len(rows), max(rows.shape[1], len(self._radii))):
            points, classes = self._placed(rows[block]), best[block]
            distances = self._rows.distances(points) - _ROUNDING * np.square(points).sum(axis=1, keepdims=True)
            if are_its_own:
                np.fill_diagonal(distances[:, block], np.inf)
            nearest, found = distances.min(axis=1), (distances <= self._radii).any(axis=1)
            for position in self._classes.keys() & set(classes.tolist()):
                members, ratio = self._classes[position]
                given = classes == position
                found[given] = nearest[given] <= ratio * members.distances(points[given]).min(axis=1)
            rejected[block] = found
        return rejected

    def _placed(self, rows: Floats) -> Floats:
        return unit_rows(rows) - self._centre


class _Points:
    def __init__(self, points: Floats) -> None:
        self.points, self._squares = points, np.square(points).sum(axis=1)

    def distances(self, rows: Floats) -> Floats:
        """Squared, rows x points."""
        return np.maximum(np.square(rows).sum(axis=1, keepdims=True) - 2 * rows @ self.points.T + self._squares, 0)
