"""One version, ready to classify."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import NamedTuple

import numpy as np

from zslapi.limits import MOST_RESULTS_A_MESSAGE
from zslengine.arrays import Floats, Indexes, Mask, blocks, top_columns
from zslengine.checks import LARGEST_VALUE, checked_matrix
from zslengine.errors import InvalidInputError
from zslengine.model.classes import Scope
from zslengine.model.export import served_graph
from zslserver.errors import LimitError
from zslserver.serving.sessions import Session
from zslserver.store.models.models import LoadedModel
from zslserver.store.tables import Version

_SURELY_USABLE = LARGEST_VALUE**2 / 2


class Question(NamedTuple):
    """How some rows are to be classified."""

    scope: Scope = "all"
    unseen_bias: float = 0.0
    false_reject_rate: float = 0.0


@dataclass(frozen=True)
class _Plan:
    head: int
    mask: Floats
    seen: Mask  # of the classes in scope


class ServedVersion:
    """Its model never changes, so a call that holds one is never affected by a newer."""

    def __init__(self, version: Version, loaded: LoadedModel, device: str, on_growth: Callable[[], None]) -> None:
        self.classifier_id, self.number = version.classifier_id, version.number
        self.loaded, self.model = loaded, loaded.model
        self.used_at, self.byte_count = 0.0, _byte_count(self.model)
        self._device, self._on_growth = device, on_growth
        self._sessions: dict[tuple[int, bool, bool], Session] = {}
        self._offset = np.array([self.model.offset(0)], np.float32)
        self._building = threading.Lock()
        self._group_plans: dict[str, _Plan] = {}
        self._session(0, rejecting=False, one_row=True)  # a model that cannot run must fail here

    def classify(
        self, features: Floats, top_k: int, question: Question, first_row: int = 0
    ) -> tuple[Indexes, Floats, Mask | None]:
        """Each row's best classes, as positions in the model; their probabilities; and whether it is rejected."""
        if top_k < 0:
            raise InvalidInputError(f"top_k is {top_k}; ask for one class or more")
        rows, plan = self._checked(features, first_row), self._plan(question.scope)
        top_k = min(max(top_k, 1), len(plan.seen))
        _check_size(len(rows) * top_k, "rows x top_k")
        best, shares = np.empty((len(rows), top_k), np.int64), np.empty((len(rows), top_k), np.float32)
        rejected = np.empty(len(rows), bool) if question.false_reject_rate else None
        for block, logits, probabilities in self._run(rows, plan, question, rejected):
            best[block] = top_columns(logits, top_k)
            shares[block] = probabilities[np.arange(len(logits))[:, None], best[block]]
        return best, shares, rejected

    def distribution(self, features: Floats, question: Question) -> tuple[Floats, Mask | None]:
        """Each row's probability for every class of the model, 0 outside the scope; and whether it is rejected."""
        rows, plan = self._checked(features, 0), self._plan(question.scope)
        _check_size(len(rows) * len(plan.mask), "rows x classes")
        table = np.empty((len(rows), len(plan.mask)), np.float32)
        rejected = np.empty(len(rows), bool) if question.false_reject_rate else None
        for block, _, probabilities in self._run(rows, plan, question, rejected):
            table[block] = probabilities
        return table, rejected

    def best_of_one(self, row: Floats, scope: Scope) -> tuple[int, Floats]:
        """`classify` for the commonest call, one row's one best class, with none of the cost of handling arrays."""
        row, plan = self._checked(row, 0), self._plan(scope)
        logits, probabilities = self._session(plan.head, False, True).run(row, plan.mask, self._offset)
        best = int(logits.argmax())
        return best, probabilities[0, best]

    def _checked(self, features: Floats, first_row: int) -> Floats:
        width = self.model.core.feature_width
        # One quick pass clears nearly all rows: a NaN, an infinity or a huge value would show in the sum of squares.
        if features.dtype == np.float32 and features.shape[1] == width and np.vdot(features, features) < _SURELY_USABLE:
            return features
        return checked_matrix(features, "features", width, first_row)

    def _run(
        self, rows: Floats, plan: _Plan, question: Question, rejected: Mask | None
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield each block's logits and probabilities, and fill in `rejected`."""
        offset, rate = np.array([self.model.offset(question.unseen_bias)], np.float32), question.false_reject_rate
        threshold = self.model.rejector.threshold(rate, plan.seen) if rate else 0.0
        session = self._session(plan.head, bool(rate), len(rows) == 1)
        for block in blocks(len(rows), max(rows.shape[1], len(plan.mask))):
            logits, probabilities, *familiarity = session.run(rows[block], plan.mask, offset)
            if rejected is not None:
                rejected[block] = familiarity[0] < threshold
            yield block, logits, probabilities

    def _session(self, head: int, rejecting: bool, one_row: bool) -> Session:
        """Each is built on first use.

        ONNX Runtime copies and rearranges weights, which speeds batches up but would be most of what a change of
        classes costs. One row gains nothing by it, so on the CPU its session takes the records as an input.
        """
        key = head, rejecting, one_row and self._device == "cpu"
        if key not in self._sessions:
            with self._building:
                if key not in self._sessions:
                    self._sessions[key] = Session(served_graph(self.model, *key), self._device)
                    self.byte_count += self._sessions[key].byte_count
            self._on_growth()
        return self._sessions[key]

    def _plan(self, scope: Scope) -> _Plan:
        if isinstance(scope, str) and scope in self._group_plans:
            return self._group_plans[scope]
        chosen = self.model.classes.in_scope(scope)
        mask = np.where(chosen, 0, -np.inf).astype(np.float32)
        plan = _Plan(self.model.head_for(chosen), mask, self.model.classes.seen[chosen])
        if isinstance(scope, str):
            self._group_plans[scope] = plan
        return plan


def _check_size(count: int, what: str) -> None:
    if count > MOST_RESULTS_A_MESSAGE:
        raise LimitError(f"{what} is over {MOST_RESULTS_A_MESSAGE}; send fewer rows in each message")


def _byte_count(part: object) -> int:
    """Of the arrays in a model, or in any part of one."""
    if isinstance(part, np.ndarray):
        return part.nbytes
    if is_dataclass(part):
        return sum(_byte_count(getattr(part, field.name)) for field in fields(part))
    return sum(map(_byte_count, part)) if isinstance(part, tuple) and part and not isinstance(part[0], str) else 0
