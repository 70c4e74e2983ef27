"""The record builder for softmax heads. It fits new classes on synthetic rows, with the known ones frozen."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes, class_balanced_weights, log_sum_exp, softmax, unit_rows
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.core import ZSL_HEAD
from zslengine.model.records.synthesis import Synthesiser

_GROUP = 128
_ROWS_A_CLASS = 64
_MOST_RIVALS = 256
_RIVAL_ROWS = 768
_STEPS = 80
_FIRST_STEP = 0.3  # as a share of the typical length of a class's weights


@dataclass(frozen=True, eq=False)
class SoftmaxBuilder:
    synthesiser: Synthesiser
    heads: tuple[str, ...]

    def build(self, prototypes: Floats, known: Classes) -> Floats:
        first = len(known.names)
        for start in range(0, len(prototypes), _GROUP):
            group = prototypes[start : start + _GROUP]
            known = known.extended([""] * len(group), group, self._build_together(group, known))
        return known.records[first:]

    def move_record(self, record: Floats, prototype: Floats, rows: Floats, share: float, known: Classes) -> Floats:
        # The known classes may include this one, which must not compete with itself.
        known = known.subset((known.prototypes != prototype).any(axis=1) | known.seen)
        if not known.names:
            return record.copy()
        shift = share * (rows.mean(axis=0) - self.synthesiser.rows(prototype, _ROWS_A_CLASS).mean(axis=0))
        return self._build_together(prototype[None], known, shift)[0]

    def _build_together(self, prototypes: Floats, known: Classes, shift: Floats | float = 0.0) -> Floats:
        closeness = (unit_rows(known.prototypes) @ unit_rows(prototypes).T).max(axis=1)
        rivals = np.argsort(-closeness, kind="stable")[:_MOST_RIVALS]
        rival_rows = min(_RIVAL_ROWS // len(rivals), _ROWS_A_CLASS)
        rows = np.concatenate(
            [self.synthesiser.rows(prototype, _ROWS_A_CLASS) + shift for prototype in prototypes]
            + [self.synthesiser.rows(known.prototypes[rival], rival_rows) for rival in rivals]
        )
        # New classes count from 0, and known ones from -1 downwards.
        labels = np.concatenate([np.arange(len(prototypes)).repeat(_ROWS_A_CLASS), (~rivals).repeat(rival_rows)])
        records = []
        for index, head in enumerate(self.heads):
            members = np.flatnonzero(~known.seen if head == ZSL_HEAD else np.ones_like(known.seen))
            used = (labels >= 0) | np.isin(~labels, members)
            if len(members) == 0:
                records.append(np.zeros((len(prototypes), rows.shape[1] + 1), np.float32))
                continue
            records.append(_fit_beside(known.records[members, index], rows[used], labels[used]))
        return np.stack(records, axis=1)


def _fit_beside(frozen: Floats, rows: Floats, labels: Indexes) -> Floats:
    """Minimise cross-entropy by projected descent, keeping new weights as near to the mean as the frozen ones are.

    The frozen weights did not train to convergence, so unconstrained ones would grow larger and win too many rows.
    """
    typical = frozen.mean(axis=0)
    radius = float(np.median(np.linalg.norm((frozen - typical)[:, :-1], axis=1))) or 1.0
    rest = log_sum_exp(linear_scores(rows, frozen - typical))
    importance = class_balanced_weights(labels).astype(np.float32)[:, None]
    centre = (importance * rows).sum(axis=0)
    centred = rows - centre
    targets = labels[:, None] == np.arange(labels.max() + 1)
    weights, biases = np.zeros((targets.shape[1], rows.shape[1]), np.float32), np.zeros(targets.shape[1], np.float32)
    for step in range(_STEPS):
        shares = softmax(np.column_stack([centred @ weights.T + biases, rest]))[:, :-1]
        weights -= radius * _FIRST_STEP * (1 - step / _STEPS) * unit_rows((importance * (shares - targets)).T @ centred)
        weights *= radius / np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), radius)
        # At the best bias, a class takes as much probability as it has rows.
        biases += np.log((importance * targets).sum(axis=0) / np.maximum((importance * shares).sum(axis=0), 1e-6))
    return np.add(typical, np.column_stack([weights, biases - weights @ centre]), dtype=np.float32)
