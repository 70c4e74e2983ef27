"""The record builder of `auto` when there are few rows. A score is a multiple of the cosine with the prototype."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, unit_rows
from zslengine.model.classes import Classes

# These were chosen on the training rows of BANKING77, CLINC150 and the grocery photographs.
_PROTOTYPE_SHARE = 0.5  # a class's mean holds about this much of its prototype
_TEXT_PULL, _TEXT_MARGIN = 1.5, 0.1
_USUAL_LENGTH = 0.8  # of a prototype less the centre, in deviations of the rows
_PHOTO_PULL, _PHOTO_MARGIN = 0.7, 0.05
_BETWEEN_CLASSES, _WITHIN_CLASS = 0.3, 0.45  # the shares of the rows' spread that a prototype does not explain


@dataclass(frozen=True, eq=False)
class CosineBuilder:
    sharpness: float
    centre: Floats  # of the unit prototypes that training had
    spread: float  # the total variance of unit rows
    cross_modal: bool  # whether rows lie far from every prototype, as photographs do from their names

    def build(self, prototypes: Floats, known: Classes | None = None) -> Floats:
        weights = self.sharpness * unit_rows(prototypes)
        return np.column_stack([weights, np.zeros(len(weights))]).astype(np.float32)[:, None]

    def move_record(
        self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes | None = None
    ) -> Floats:
        """Add what the examples say. It depends on no other class, so whatever else training put in a record stays."""
        move = self._across_the_gap if self.cross_modal else self._turn
        return record + (self.sharpness * move(unit_rows(prototype), rows, share)).astype(np.float32)

    def _turn(self, prototype: Floats, rows: Floats, share: float) -> Floats:
        """Turn the class's direction towards its examples, and keep about its length."""
        # The more the prototypes have in common, the more of that the rows have too.
        origin = self.centre * max(_PROTOTYPE_SHARE, float(np.linalg.norm(self.centre)))
        direction = prototype - self.centre
        turned = direction + _TEXT_PULL * share * (rows.mean(axis=0) - origin - _PROTOTYPE_SHARE * direction)
        # Names that are all alike, such as codes, have short directions, whereas their classes' rows differ as any do.
        length = float(np.linalg.norm(direction))
        length += share * max(_USUAL_LENGTH * self.spread**0.5 - length, 0)
        change = length * unit_rows(turned) - direction
        # Any row of the same topic is nearer to real rows than to a name, so the margin protects the other classes.
        return np.append(change, -change @ origin - share * _TEXT_MARGIN * self.spread)

    def _across_the_gap(self, prototype: Floats, rows: Floats, share: float) -> Floats:
        """Reward rows that are about as near to the examples as the class's own rows would be."""
        start = _PROTOTYPE_SHARE * prototype
        step = rows.mean(axis=0) - start
        square = float(step @ step)
        # Whatever the step has beyond a class's usual own part is the gap, which every row has crossed too.
        gap = max(square - self.spread * (_BETWEEN_CLASSES + _WITHIN_CLASS / len(rows)), 0)
        threshold = start @ step + gap + share * (square - gap) / 2 + _PHOTO_MARGIN * self.spread
        return _PHOTO_PULL * share * np.append(step, -threshold)
