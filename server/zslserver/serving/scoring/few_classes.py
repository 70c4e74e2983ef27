"""Scores a scope of a few classes in a large model, without reading the other classes' records."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Mask, softmax
from zslengine.model.model import Model

_LARGE_BYTES = 8 << 20  # of records; fewer are scored sooner by the runtime, scope or no scope
_LARGEST_SHARE = 1 / 16


@dataclass(frozen=True)
class FewClasses:
    model: Model  # with only the scope's classes
    chosen: Mask

    @classmethod
    def of(cls, model: Model, chosen: Mask) -> "FewClasses | None":
        """A gate weighs all seen classes against all unseen ones, so it needs them all."""
        if model.core.gate or model.classes.records.nbytes < _LARGE_BYTES or chosen.mean() > _LARGEST_SHARE:
            return None
        return cls(Model(model.core, model.classes.subset(chosen)), chosen)

    def run(self, rows: Floats, mask: Floats, offset: Floats) -> list[Floats]:
        """Like a session's."""
        scores = self.model.with_offset(float(offset[0])).logits(rows, self.model.classes.in_scope("all"))
        logits, probabilities = np.tile(mask, (len(rows), 1)), np.zeros((len(rows), len(mask)), np.float32)
        logits[:, self.chosen], probabilities[:, self.chosen] = scores, softmax(scores)
        return [logits, probabilities]
