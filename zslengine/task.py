"""The one interface between bases and boosts. A base is a `Trainer`; a boost wraps a `Trainer` in another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from zslengine.arrays import Floats, Indexes
from zslengine.data import TrainingData
from zslengine.hardness import Ranking
from zslengine.model import Model
from zslengine.monitor import Monitor


@dataclass(frozen=True)
class MixedRows:
    """Virtual rows: `share` of training row `first`, and the rest of row `second`.

    Features, prototype and label all mix alike, so each row has a soft label and a prototype of its own.
    """

    first: Indexes
    second: Indexes
    share: Floats


@dataclass(frozen=True)
class Task:
    data: TrainingData
    seed: int
    device: str
    # For generators: more rows to train on, and each class's multiple of the usual number of synthetic rows.
    mixed_rows: MixedRows | None = None
    synthesis_factors: Floats | None = None


@dataclass(frozen=True)
class Fit:
    model: Model
    chosen: Mapping[str, float | str] = field(default_factory=dict)  # settings that were left for training to choose
    rankings: tuple[Ranking, ...] = ()
    notes: tuple[str, ...] = ()


Trainer = Callable[[Task, Monitor], Fit]
