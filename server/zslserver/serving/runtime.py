"""One version, ready to classify."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zslapi.limits import LARGEST_VALUE, MOST_RESULTS_A_MESSAGE
from zslengine.arrays import Floats, Indexes, Mask, arrays_in, blocks, top_columns
from zslengine.checks import checked_matrix
from zslengine.errors import InvalidInputError
from zslengine.model.classes import Scope
from zslengine.model.export import served_graph
from zslserver.errors import LimitError
from zslserver.serving.corrections.loaded import Corrections
from zslserver.serving.corrections.none_of_these import LoadedNoneOfThese
from zslserver.serving.encoding.tuned import TunedEncoder
from zslserver.serving.scoring.few_classes import FewClasses
from zslserver.serving.scoring.sessions import Session
from zslserver.store.classifiers import LiveState
from zslserver.store.models.loading import LoadedModel
from zslserver.store.tables import Version

_SURELY_USABLE = LARGEST_VALUE**2 / 2
_QUICK_BYTES = 384 << 20  # of weights, counted once for each row
_ROW_OVERHEAD_BYTES = 256 << 10  # what any row costs, however small the model


class ClassifyOptions(NamedTuple):
    """Which classes to choose among, how far to favour the unseen ones, and how readily to answer "none of these"."""

    scope: Scope = "all"
    unseen_bias: float = 0.0
    false_reject_rate: float = 0.0


@dataclass(frozen=True)
class _ResolvedScope:
    head: int
    mask: Floats  # added to the logits: 0 in the scope, and minus infinity outside
    seen: Mask  # of the classes in scope
    few: FewClasses | None  # if it is quicker to score these alone


class ServedVersion:
    """Its model never changes, so a call that holds it is not affected when a newer version goes live.

    Only while it is live does it have corrections and samples of "none of these", and sample its traffic. The registry
    keeps those up to date.
    """

    def __init__(
        self,
        version: Version,
        loaded: LoadedModel,
        tuned: TunedEncoder | None,
        device: str,
        on_growth: Callable[[], None],
    ) -> None:
        self.classifier_id, self.number = version.classifier_id, version.number
        self.threshold: float | None = version.routing["threshold"] if version.routing else None
        self.corrections: Corrections | None = None
        self.none_of_these: LoadedNoneOfThese | None = None
        self.sample_revision = self.traffic_sample_size = 0
        self.loaded, self.model, self.tuned = loaded, loaded.model, tuned
        self.used_at, self.byte_count = 0.0, sum(array.nbytes for array in arrays_in(self.model))
        self.byte_count += tuned.byte_count if tuned else 0
        scoring = (self.model.core.trunk, self.model.core.gate, self.model.classes.records[:, 0])
        self._bytes_a_row = _ROW_OVERHEAD_BYTES + sum(array.nbytes for array in arrays_in(scoring))
        self._device, self._on_growth = device, on_growth
        self._sessions: dict[tuple[int, bool, bool], Session] = {}
        self._offset = np.array([self.model.offset(0)], np.float32)
        self._building = threading.Lock()
        self._named_scopes: dict[str, _ResolvedScope] = {}
        self._session(0, rejecting=False, one_row=True)  # a model that cannot run must fail here

    @property
    def state(self) -> LiveState:
        return LiveState(self.classifier_id, self.number, self.sample_revision, self.traffic_sample_size)

    def set_corrections(self, corrections: Corrections | None) -> None:
        with self._building:
            self.byte_count -= self.corrections.byte_count if self.corrections else 0
            self.byte_count += corrections.byte_count if corrections else 0
            self.corrections = corrections
        self._on_growth()

    def set_none_of_these(self, none_of_these: LoadedNoneOfThese | None) -> None:
        with self._building:
            self.byte_count -= self.none_of_these.byte_count if self.none_of_these else 0
            self.byte_count += none_of_these.byte_count if none_of_these else 0
            self.none_of_these = none_of_these
        self._on_growth()

    def names_in_scope(self, class_ids: Sequence[int], scope: Scope) -> dict[int, str]:
        """Of those of the classes that this version has, and that the scope allows."""
        ids, mask, names = self.loaded.class_ids, self._resolve(scope).mask, self.model.classes.names
        places = zip(class_ids, ids.searchsorted(class_ids).clip(max=len(ids) - 1).tolist(), strict=True)
        return {class_id: names[at] for class_id, at in places if ids[at] == class_id and mask[at] == 0}

    def classify(
        self, features: Floats, top_k: int, options: ClassifyOptions, first_row: int = 0
    ) -> tuple[Indexes, Floats, Mask | None]:
        """Each row's best classes, as positions in the model; their probabilities; and whether it is rejected."""
        rows, resolved = self.checked(features, first_row), self._resolve(options.scope)
        top_k = checked_top_k(top_k, len(resolved.seen), len(rows))
        best, top = np.empty((len(rows), top_k), np.int64), np.empty((len(rows), top_k), np.float32)
        rejected = np.empty(len(rows), bool) if options.false_reject_rate else None
        for block, logits, probabilities in self._run(rows, resolved, options, rejected):
            best[block] = top_columns(logits, top_k)
            top[block] = probabilities[np.arange(len(logits))[:, None], best[block]]
        return best, top, rejected

    def distribution(self, features: Floats, options: ClassifyOptions) -> tuple[Floats, Mask | None]:
        """Each row's probability for every class of the model, 0 outside the scope; and whether it is rejected."""
        rows, resolved = self.checked(features), self._resolve(options.scope)
        check_size(len(rows) * len(resolved.mask), "rows x classes")
        table = np.empty((len(rows), len(resolved.mask)), np.float32)
        rejected = np.empty(len(rows), bool) if options.false_reject_rate else None
        for block, _, probabilities in self._run(rows, resolved, options, rejected):
            table[block] = probabilities
        return table, rejected

    def best_of_each(self, rows: Floats, scope: Scope) -> list[tuple[int, Floats]]:
        """A quicker `classify` for the commonest call, which asks for one row's best class. Check the rows first."""
        resolved = self._resolve(scope)
        logits, probabilities = (resolved.few or self._session(resolved.head, False, True)).run(
            rows, resolved.mask, self._offset
        )
        return [
            (best, probabilities[row : row + 1, best : best + 1]) for row, best in enumerate(logits.argmax(1).tolist())
        ]

    def is_quick(self, row_count: int, options: ClassifyOptions) -> bool:
        """Whether classifying these rows needs no new session, and a few milliseconds at most."""
        bytes_a_row = self._bytes_a_row + (self.corrections.bytes_a_row if self.corrections else 0)
        bytes_a_row += self.none_of_these.rule.bytes_a_row if self.none_of_these else 0
        if options.false_reject_rate or row_count * bytes_a_row > _QUICK_BYTES:
            return False
        resolved = self._named_scopes.get(options.scope) if isinstance(options.scope, str) else None
        return (
            resolved is not None and (resolved.head, False, row_count == 1 and self._device == "cpu") in self._sessions
        )

    def checked(self, features: Floats, first_row: int = 0) -> Floats:
        width = self.model.core.feature_width
        # One quick pass clears nearly all rows: a NaN, an infinity or a huge value would show in the sum of squares.
        if features.dtype == np.float32 and features.shape[1] == width and np.vdot(features, features) < _SURELY_USABLE:
            return features
        return checked_matrix(features, "features", width, first_row)

    def _run(
        self, rows: Floats, resolved: _ResolvedScope, options: ClassifyOptions, rejected: Mask | None
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield each block's logits and probabilities, and fill in `rejected`."""
        offset, rate = np.array([self.model.offset(options.unseen_bias)], np.float32), options.false_reject_rate
        threshold = self.model.rejector.threshold(rate, resolved.seen) if rate else 0.0
        session = (
            resolved.few if resolved.few and not rate else self._session(resolved.head, bool(rate), len(rows) == 1)
        )
        for block in blocks(len(rows), max(rows.shape[1], len(resolved.mask))):
            logits, probabilities, *familiarity = session.run(rows[block], resolved.mask, offset)
            if rejected is not None:
                rejected[block] = familiarity[0] < threshold
            yield block, logits, probabilities

    def _session(self, head: int, rejecting: bool, one_row: bool) -> Session:
        """Each session is built on first use.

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

    def _resolve(self, scope: Scope) -> _ResolvedScope:
        if isinstance(scope, str) and scope in self._named_scopes:
            return self._named_scopes[scope]
        chosen = self.model.classes.in_scope(scope)
        mask = np.where(chosen, 0, -np.inf).astype(np.float32)
        few = FewClasses.of(self.model, chosen) if self._device == "cpu" and not isinstance(scope, str) else None
        resolved = _ResolvedScope(self.model.head_for(chosen), mask, self.model.classes.seen[chosen], few)
        if isinstance(scope, str):
            self._named_scopes[scope] = resolved
        return resolved


def checked_top_k(top_k: int, class_count: int, row_count: int) -> int:
    """How many classes each row gets."""
    if top_k < 0:
        raise InvalidInputError(f"top_k is {top_k}; ask for one class or more")
    top_k = min(max(top_k, 1), class_count)
    check_size(row_count * top_k, "rows x top_k")
    return top_k


def check_size(count: int, what: str) -> None:
    if count > MOST_RESULTS_A_MESSAGE:
        raise LimitError(f"{what} is over {MOST_RESULTS_A_MESSAGE}; send fewer rows in each message")
