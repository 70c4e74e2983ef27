"""The one interface between bases and boosts. A base is a `Trainer`; a boost wraps a `Trainer` in another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from zslengine.arrays import Arrays, Floats, Indexes
from zslengine.data import TrainingData
from zslengine.evaluation.folds import Fold, class_folds, row_folds
from zslengine.evaluation.hardness import Ranking
from zslengine.evaluation.metrics import Metrics
from zslengine.evaluation.precision import Answers
from zslengine.model.model import Model
from zslengine.monitor import Monitor

Chosen = Mapping[str, float | str]


@dataclass(frozen=True)
class MixedRows:
    """Each is `share` of training row `first` and the rest of row `second`. Prototypes and labels mix alike."""

    first: Indexes
    second: Indexes
    share: Floats


@dataclass(frozen=True)
class ShiftedRows:
    """Training rows that stand in for unseen classes. Each moves from its own class's mean to that of its new label."""

    rows: Indexes
    labels: Indexes


@dataclass(frozen=True)
class PseudoLabels:
    """Rows of the pool to train on, which may repeat, and a class for each. The classes stay unseen."""

    rows: Indexes
    labels: Indexes


@dataclass(frozen=True)
class Task:
    """What a base is asked to train. A boost changes the task before it passes it on."""

    data: TrainingData
    seed: int
    device: str
    pseudo_labels: PseudoLabels | None = None
    # A later round of self-training takes these from the round before.
    fixed_settings: Chosen = field(default_factory=dict)
    weights: Arrays = field(default_factory=dict)
    epoch_share: float = 1.0
    # Only bases that generate rows use the rest.
    parent: Model | None = None  # the model to fine-tune
    mixed_rows: MixedRows | None = None
    shifted_rows: ShiftedRows | None = None
    synthesis_factors: Floats | None = None  # each class's multiple of the usual number of synthetic rows
    extra_losses: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # each builds an `ExtraLoss`
    # A tuned encoder has met every training row, so only the folds that come with it can validate.
    folds: tuple[Fold, ...] | None = None

    def class_folds(self, count: int, passes: int = 1) -> list[Fold]:
        if self.folds is None:
            seeds = range(self.seed, self.seed + passes)
            return [fold for seed in seeds for fold in class_folds(self.data.labels, count, seed)]
        folds = (fold.among(self.data.seen) for fold in self.folds)
        return [fold for fold in folds if min(len(fold.kept), len(fold.held_out)) > 1]

    def row_folds(self, count: int) -> list[Fold]:
        if self.folds is None:
            return row_folds(self.data, count, self.seed)
        folds = (fold.among(self.data.seen) for fold in self.folds if not len(fold.held_out))
        return [fold for fold in folds if len(fold.seen_rows)]


@dataclass(frozen=True)
class Candidate:
    """A model that was tried on held-out seen classes, and its share of the final one."""

    name: str
    settings: Mapping[str, Any]
    t1: float
    weight: float


@dataclass(frozen=True)
class Fit:
    model: Model
    chosen: Chosen = field(default_factory=dict)  # settings that were left for training to choose
    rankings: tuple[Ranking, ...] = ()
    notes: tuple[str, ...] = ()
    weights: Arrays = field(default_factory=dict)
    expected: Metrics | None = None  # on held-out rows and seen classes
    candidates: tuple[Candidate, ...] = ()
    out_of_fold: Answers | None = None  # for the rows that `expected` rests on


Trainer = Callable[[Task, Monitor], Fit]
