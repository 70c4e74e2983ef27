"""One version, ready to classify."""

import threading
from dataclasses import dataclass

import numpy as np
import onnxruntime

from zslapi.limits import MOST_RESULTS_A_MESSAGE
from zslengine.arrays import Floats, Indexes, Mask, blocks, top_columns
from zslengine.checks import checked_matrix
from zslengine.classes import Scope
from zslengine.errors import InvalidInputError
from zslengine.export import ServedGraph, served_graph
from zslengine.model import Model
from zslserver.errors import LimitError
from zslserver.store.tables import Version

onnxruntime.disable_telemetry_events()


@dataclass(frozen=True)
class _Plan:
    head: int
    mask: Floats
    seen: Mask  # of the classes in scope


class ServedVersion:
    """Immutable, so a call that holds one is never affected by a newer."""

    def __init__(self, version: Version, model: Model) -> None:
        self.classifier_id, self.number, self.model_id = version.classifier_id, version.number, version.model_id
        self.model = model
        self._sessions: dict[tuple[int, bool, bool], _Session] = {}
        self._building = threading.Lock()
        self._group_plans: dict[str, _Plan] = {}
        self._session(0, rejecting=False, one_row=True)  # a model that cannot run must fail here

    def classify(
        self,
        features: Floats,
        scope: Scope,
        top_k: int,
        first_row: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
    ) -> tuple[Indexes, Floats, Mask | None]:
        """Each row's best classes, as positions in the model; their probabilities; and whether it is rejected."""
        if top_k < 0:
            raise InvalidInputError(f"top_k is {top_k}; ask for one class or more")
        rows = checked_matrix(features, "features", self.model.core.feature_width, first_row)
        plan, offset = self._plan(scope), np.array([self.model.offset(unseen_bias)], np.float32)
        top_k = min(max(top_k, 1), len(plan.seen))
        if len(rows) * top_k > MOST_RESULTS_A_MESSAGE:
            raise LimitError(f"rows x top_k is over {MOST_RESULTS_A_MESSAGE}; send fewer rows in each message")
        best, shares = np.empty((len(rows), top_k), np.int64), np.empty((len(rows), top_k), np.float32)
        threshold = self.model.rejector.threshold(false_reject_rate, plan.seen) if false_reject_rate else 0.0
        session = self._session(plan.head, bool(false_reject_rate), len(rows) == 1)
        rejected = np.empty(len(rows), bool) if false_reject_rate else None
        for block in blocks(len(rows), max(rows.shape[1], len(plan.mask))):
            logits, probabilities, *familiarity = session.run(rows[block], plan.mask, offset)
            best[block] = top_columns(logits, top_k)
            shares[block] = probabilities[np.arange(len(logits))[:, None], best[block]]
            if rejected is not None:
                rejected[block] = familiarity[0] < threshold
        return best, shares, rejected

    def _session(self, head: int, rejecting: bool, one_row: bool) -> "_Session":
        """Each is built on first use.

        ONNX Runtime copies and rearranges weights, which speeds batches up but would be most of what a change of
        classes costs. One row gains nothing by it, so its session takes the records as an input.
        """
        key = head, rejecting, one_row
        if key not in self._sessions:
            with self._building:
                if key not in self._sessions:
                    self._sessions[key] = _Session(served_graph(self.model, head, rejecting, feeds_records=one_row))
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


class _Session:
    def __init__(self, graph: ServedGraph) -> None:
        options = onnxruntime.SessionOptions()
        # Calls already run in parallel, each on its handler's thread.
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False  # it would keep the largest batch's memory for good
        # Far quicker than weights inside the graph. They must live as long as the session does.
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(values) for values in graph.weights.values()]
        options.add_external_initializers(list(graph.weights), self._weights)
        self._feeds = graph.feeds
        self._session = onnxruntime.InferenceSession(graph.definition, options, providers=["CPUExecutionProvider"])

    def run(self, rows: Floats, mask: Floats, offset: Floats) -> list[Floats]:
        return list(self._session.run(None, {"features": rows, "mask": mask, "offset": offset, **self._feeds}))
