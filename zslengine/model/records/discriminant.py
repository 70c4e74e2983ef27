"""The record builder of a network whose classifier is a discriminant. It uses the mean of synthetic rows."""

from dataclasses import dataclass

from zslengine.arrays import Floats, unit_rows
from zslengine.model.classes import Classes
from zslengine.model.layers import UnitLength
from zslengine.model.records.mahalanobis import discriminant_head, median_bias, move_discriminant
from zslengine.model.records.synthesis import Synthesiser


@dataclass(frozen=True, eq=False)
class DiscriminantBuilder:
    synthesiser: Synthesiser
    row_count: int
    precision: Floats | None  # None for plain Euclidean distance

    def build(self, prototypes: Floats, known: Classes | None = None) -> Floats:
        return self.records(self.synthesiser.means(prototypes, self.row_count))

    def move_record(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        if isinstance(self.synthesiser.network[-1], UnitLength):  # class centres must stay on the unit sphere
            return self.records(unit_rows((1 - share) * record[:, :-1] + share * unit_rows(rows.mean(axis=0))))[0]
        weighted = rows if self.precision is None else rows @ self.precision
        return move_discriminant(record, rows, weighted, share, median_bias(known))

    def records(self, means: Floats) -> Floats:
        return discriminant_head(means, means if self.precision is None else means @ self.precision)[:, None]
