"""A generator's class encoder in closed form: a linear discriminant on the mean of the class's synthetic rows."""

from dataclasses import dataclass

from zslengine.arrays import Floats, unit_rows
from zslengine.model.classes import Classes
from zslengine.model.layers import UnitLength
from zslengine.model.records.examples import moved_discriminant
from zslengine.model.records.regression import discriminant_rows
from zslengine.model.records.synthesis import Synthesiser


@dataclass(frozen=True, eq=False)
class DiscriminantBuilder:
    synthesiser: Synthesiser
    row_count: int
    precision: Floats | None  # None for plain Euclidean distance

    def build(self, prototypes: Floats, known: Classes) -> Floats:
        return self.records(self.synthesiser.means(prototypes, self.row_count))

    def move_record(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        if isinstance(self.synthesiser.network[-1], UnitLength):  # centres lie on a sphere, and this one must too
            return self.records(unit_rows((1 - share) * record[:, :-1] + share * unit_rows(rows.mean(axis=0))))[0]
        return moved_discriminant(record, rows, rows if self.precision is None else rows @ self.precision, share, known)

    def records(self, means: Floats) -> Floats:
        return discriminant_rows(means, means if self.precision is None else means @ self.precision)[:, None]
