"""A fold, measured once for all the models that are tried on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, class_balanced_weights
from zslengine.data import TrainingData
from zslengine.evaluation.folds import Fold
from zslengine.methods.auto.design import Design, moves, safe_design
from zslengine.methods.covariance import Spread, measure_spread
from zslengine.model.classes import linear_scores
from zslengine.model.layers import TrunkLayer, forward_in_blocks
from zslengine.monitor import Monitor

# In points of T1. A smaller gain is more likely luck than a reason to leave a plainer design.
_LEAST_GAIN = 0.1


@dataclass(frozen=True)
class Rehearsal:
    fold: Fold
    spread: Spread
    prototypes: Floats  # of the fold's classes
    seen: Mask
    rows: Floats  # the check rows, as the trunk leaves them
    labels: Indexes

    @classmethod
    def of(cls, data: TrainingData, fold: Fold, layers: Sequence[TrunkLayer]) -> "Rehearsal":
        spread = measure_spread(data.features, data.labels, fold.fit_rows, layers)
        rows = forward_in_blocks(layers, data.features[fold.check_rows]) - spread.centre
        seen = np.isin(fold.classes, fold.kept)
        return cls(fold, spread, data.prototypes[fold.classes], seen, rows, fold.check_labels(data.labels))

    @property
    def unseen_rows(self) -> slice:
        return slice(len(self.fold.seen_rows), None)

    @property
    def unseen_labels(self) -> Indexes:
        """Positions among the held-out classes."""
        return np.searchsorted(np.flatnonzero(~self.seen), self.labels[self.unseen_rows])

    def unseen_scores(self, design: Design) -> Floats:
        head = design.fit(self.spread, self.prototypes[self.seen]).rows(self.prototypes[~self.seen])
        return linear_scores(self.rows[self.unseen_rows], head)


def t1_of(rehearsals: Sequence[Rehearsal], unseen_scores: Sequence[Floats]) -> float:
    labels = [rehearsal.unseen_labels for rehearsal in rehearsals]
    hits = (scores.argmax(axis=1) == own for scores, own in zip(unseen_scores, labels, strict=True))
    return 100 * float(np.mean([class_balanced_weights(own) @ hit for own, hit in zip(labels, hits, strict=True)]))


def search(rehearsals: Sequence[Rehearsal], shared_space: bool, rounds: int, monitor: Monitor) -> dict[Design, float]:
    """Climb from the safe design. Return the T1 of each design on the way; the last is the best."""
    tried: dict[Design, float] = {}

    def t1(design: Design) -> float:
        if design not in tried:
            monitor.stop_if_cancelled()
            tried[design] = t1_of(rehearsals, [rehearsal.unseen_scores(design) for rehearsal in rehearsals])
        return tried[design]

    path = [safe_design(shared_space)]
    for done in range(1, rounds + 1):
        for group in moves(shared_space):
            best = max((replace(path[-1], **change) for change in group), key=t1, default=path[-1])
            if t1(best) > t1(path[-1]) + _LEAST_GAIN:
                path.append(best)
        monitor.report(done, rounds)
    return {design: t1(design) for design in path}
