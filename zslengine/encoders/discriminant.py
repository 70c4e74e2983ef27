"""A generator's class encoder in closed form: a linear discriminant on the mean of the class's synthetic rows."""

from dataclasses import dataclass

from zslengine.arrays import Floats
from zslengine.classes import Classes
from zslengine.encoders.regression import discriminant_rows, moved_discriminant
from zslengine.encoders.synthesis import Synthesiser


@dataclass(frozen=True, eq=False)
class DiscriminantEncoder:
    synthesiser: Synthesiser
    row_count: int
    precision: Floats | None  # None for plain Euclidean distance

    def encode(self, prototypes: Floats, known: Classes) -> Floats:
        return self.records(self.synthesiser.means(prototypes, self.row_count))

    def moved(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        return moved_discriminant(record, rows.mean(axis=0), self.precision, share)

    def records(self, means: Floats) -> Floats:
        return discriminant_rows(means, means if self.precision is None else means @ self.precision)[:, None]
