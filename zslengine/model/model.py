"""A trained model, whatever the method: a shared core, and one record for each class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from zslengine.arrays import Floats, Mask, blocks, log_sum_exp, softmax
from zslengine.checks import check_new_classes, checked_matrix, checked_prototypes
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.model.classes import Classes, Scope, linear_scores
from zslengine.model.core import GZSL_HEAD, ZSL_HEAD, Core
from zslengine.model.layers import forward
from zslengine.model.rejection import Rejector, familiarity
from zslengine.model.updating import KnownClass, RecordSource, record_source, updated_records

_LARGEST_BIAS = 1e4


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier. It never changes: `with_classes` returns another."""

    core: Core
    classes: Classes

    def class_names(self, scope: Scope = "all") -> list[str]:
        """The scope's classes, in the order of the columns of `predict_proba` and of an export."""
        return [self.classes.names[position] for position in np.flatnonzero(self.classes.in_scope(scope))]

    def predict_proba(self, features: ArrayLike, scope: Scope = "all", *, unseen_bias: float = 0.0) -> Floats:
        """Rows x classes in scope. Each row sums to one. `unseen_bias` is added to the unseen classes' log-odds."""
        rows = checked_matrix(features, "features", self.core.feature_width)
        chosen, model = self.classes.in_scope(scope), self.with_offset(self.offset(unseen_bias))
        probabilities = np.empty((len(rows), int(chosen.sum())), np.float32)
        for block in self._blocks(rows):
            probabilities[block] = softmax(model.logits(rows[block], chosen))
        return probabilities

    def predict(self, features: ArrayLike, scope: Scope = "all", *, unseen_bias: float = 0.0) -> list[str]:
        """Each row's most probable class."""
        rows = checked_matrix(features, "features", self.core.feature_width)
        chosen, names = self.classes.in_scope(scope), self.class_names(scope)
        logits = self.with_offset(self.offset(unseen_bias)).logits
        return [names[best] for block in self._blocks(rows) for best in logits(rows[block], chosen).argmax(axis=1)]

    def rejects(self, features: ArrayLike, false_reject_rate: float, scope: Scope = "all") -> Mask:
        """Flag the rows that belong to no class in scope. About `false_reject_rate` of the others are flagged too."""
        rows, chosen = checked_matrix(features, "features", self.core.feature_width), self.classes.in_scope(scope)
        threshold = self.rejector.threshold(false_reject_rate, self.classes.seen[chosen])
        rejected = np.empty(len(rows), bool)
        for block in self._blocks(rows):
            rejected[block] = self.familiarity(rows[block], chosen) < threshold
        return rejected

    def with_classes(self, prototypes: Mapping[str, ArrayLike]) -> "Model":
        """Return this model with more unseen classes. Nothing is retrained, and torch is not needed."""
        names = list(prototypes)
        if not names:
            return self
        check_new_classes(names, self.classes.spellings)
        matrix = checked_prototypes(names, prototypes.values(), self.classes.prototypes.shape[1])
        sources = [RecordSource(name, prototype) for name, prototype in zip(names, matrix, strict=True)]
        records = updated_records(self.core, self.classes, self.classes.in_scope("all"), sources)
        return Model(self.core, self.classes.extended(names, matrix, np.stack(records)))

    def with_examples(self, examples: Mapping[str, ArrayLike]) -> "Model":
        """Return this model with unseen or scarce classes moved towards their examples.

        Give a class all its rows at once. For a scarce class, they take the place of the few that it was trained with.
        """
        classes, scarce = self.classes, dict(zip(self.core.scarce_names, self.core.scarce_records, strict=True))
        sources, positions, matrices = [], [], []
        for key, values in examples.items():
            name = classes.names[classes.position_of(key, "a key of examples")]
            known = KnownClass.of(classes, classes.positions[name], scarce.get(name))
            if not known.takes_examples:
                raise InvalidInputError(f"the model has trained on {name!r}; train again to use more of its rows")
            if len(rows := checked_matrix(values, f"examples[{name!r}]", self.core.feature_width)):
                sources.append(record_source(name, known.prototype, known, has_examples=True))
                positions.append(classes.positions[name])
                matrices.append(rows)
        if not sources:
            return self
        records, unchanged = classes.records.copy(), ~np.isin(np.arange(len(classes.names)), positions)
        records[positions] = updated_records(self.core, classes, unchanged, sources, enumerate(matrices))
        return Model(self.core, replace(classes, records=records))

    def offset(self, unseen_bias: float) -> float:
        if not abs(unseen_bias) <= _LARGEST_BIAS:
            raise InvalidInputError(f"unseen_bias is {unseen_bias:g}; give log-odds within ±{_LARGEST_BIAS:g}")
        return self.core.calibration.unseen_offset + unseen_bias

    @property
    def rejector(self) -> Rejector:
        if self.core.rejector is None:
            raise NotPossibleError(
                "false_reject_rate is set, but this model was not calibrated; train again with a few rows a class, "
                "the method auto, and temperature left to training"
            )
        return self.core.rejector

    def familiarity(self, rows: Floats, chosen: Mask) -> Floats:
        scores = self.scores(rows, self.core.heads.index(GZSL_HEAD))[:, chosen]
        return familiarity(scores, self.classes.seen[chosen], self.rejector.unseen_shift)

    def with_offset(self, unseen_offset: float) -> "Model":
        calibration = replace(self.core.calibration, unseen_offset=unseen_offset)
        return Model(replace(self.core, calibration=calibration), self.classes)

    def is_gated(self, chosen: Mask) -> bool:
        seen = self.classes.seen[chosen]
        return bool(self.core.gate and seen.any() and not seen.all())

    def head_for(self, chosen: Mask) -> int:
        """A scope with no seen class is scored by the ZSL head, where the model has one."""
        only_unseen = ZSL_HEAD in self.core.heads and not self.classes.seen[chosen].any()
        return self.core.heads.index(ZSL_HEAD if only_unseen else GZSL_HEAD)

    def scores(self, rows: Floats, head: int) -> Floats:
        return linear_scores(forward(self.core.trunk, rows), self.classes.records[:, head])

    def logits(self, rows: Floats, chosen: Mask) -> Floats:
        calibration, seen = self.core.calibration, self.classes.seen
        logits = calibration.logits(self.scores(rows, self.head_for(chosen)), seen)
        if self.is_gated(chosen):
            for side in (seen, ~seen):
                logits[:, side] -= log_sum_exp(logits[:, side])[:, None]
            logits[:, ~seen] += forward(self.core.gate, rows) + calibration.unseen_offset
        return logits if chosen.all() else logits[:, chosen]

    def _blocks(self, rows: Floats) -> list[slice]:
        return list(blocks(len(rows), max(rows.shape[1], len(self.classes.names))))
