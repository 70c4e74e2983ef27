"""The core of a model: all that its classes share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.model.classes import Classes
from zslengine.model.layers import TrunkLayer
from zslengine.model.rejection import Rejector

GZSL_HEAD = "gzsl"
ZSL_HEAD = "zsl"


class RecordBuilder(Protocol):
    """Makes the record of a class that training did not see. Each method supplies one, in NumPy."""

    def build(self, prototypes: Floats, known: Classes) -> Floats:
        """Make a record for each prototype. The known classes' records, which it competes with, do not change."""

    def move_record(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        """Move a class `share` of the way to the mean of `rows`, which are the trunk's output."""


@dataclass(frozen=True)
class Calibration:
    """Logits are a head's scores divided by the temperature, plus the offset for unseen classes."""

    temperature: float = 1.0
    unseen_offset: float = 0.0

    @property
    def score_offset(self) -> float:
        """The unseen offset as it would be added to scores, before they are divided by the temperature."""
        return self.unseen_offset * self.temperature

    def logits(self, scores: Floats, seen: Mask) -> Floats:
        return scores / self.temperature + np.where(seen, 0, self.unseen_offset).astype(scores.dtype)

    def with_offset_built_in(self, records: Floats) -> Floats:
        """Add the offset to unseen classes' records, so that they score the same once they count as seen."""
        shifted = records.copy()
        shifted[..., -1] += self.score_offset
        return shifted


@dataclass(frozen=True, eq=False)
class Core:
    """The part of a model that stays the same when classes are added, changed or removed."""

    feature_width: int
    trunk: tuple[TrunkLayer, ...]  # the layers that a raw row passes through before it is scored
    heads: tuple[str, ...]  # the names of the linear classifiers that score the trunk's output
    calibration: Calibration
    record_builder: RecordBuilder
    # Maps a raw row to the log-odds that its class is unseen. A gate alone then weighs seen against unseen classes.
    gate: tuple[TrunkLayer, ...] = ()
    rejector: Rejector | None = None
    prior_count: float = 6.0  # how many examples an unseen class's record is worth
    # Scarce classes had too few rows to train on, so their rows served as examples. These are their names at
    # training, and their records before the examples were applied.
    scarce_names: tuple[str, ...] = ()
    scarce_records: Floats | tuple[()] = ()
