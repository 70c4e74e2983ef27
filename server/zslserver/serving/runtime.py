"""One version, ready to classify."""

from dataclasses import dataclass

import numpy as np
import onnxruntime

from zslapi.limits import MOST_RESULTS_A_MESSAGE
from zslengine.arrays import Floats, Indexes, blocks
from zslengine.checks import checked_matrix
from zslengine.classes import Scope
from zslengine.errors import InvalidInputError
from zslengine.export import served_graph
from zslengine.model import Model
from zslserver.errors import LimitError
from zslserver.store.tables import Version

onnxruntime.disable_telemetry_events()


@dataclass(frozen=True)
class _Plan:
    head: int
    mask: Floats
    class_count: int


class ServedVersion:
    """Immutable, so a call that holds one is never affected by a newer."""

    def __init__(self, version: Version, model: Model) -> None:
        self.classifier_id, self.number, self.model_id = version.classifier_id, version.number, version.model_id
        self.model = model
        self._offset = np.array([model.core.combiner.unseen_offset], np.float32)
        self._sessions = [_Session(model, head) for head in range(len(model.core.heads))]
        self._group_plans: dict[str, _Plan] = {}

    def classify(self, features: Floats, scope: Scope, top_k: int, first_row: int = 0) -> tuple[Indexes, Floats]:
        """Each row's best classes, as positions in the model, and their probabilities."""
        if top_k < 0:
            raise InvalidInputError(f"top_k is {top_k}; ask for one class or more")
        rows = checked_matrix(features, "features", self.model.core.feature_width, first_row)
        plan = self._plan(scope)
        top_k = min(max(top_k, 1), plan.class_count)
        if len(rows) * top_k > MOST_RESULTS_A_MESSAGE:
            raise LimitError(f"rows x top_k is over {MOST_RESULTS_A_MESSAGE}; send fewer rows in each message")
        best, shares = np.empty((len(rows), top_k), np.int64), np.empty((len(rows), top_k), np.float32)
        for block in blocks(len(rows), max(rows.shape[1], len(plan.mask))):
            logits, probabilities = self._sessions[plan.head].run(rows[block], plan.mask, self._offset)
            best[block] = _top(logits, top_k)
            shares[block] = probabilities[np.arange(len(logits))[:, None], best[block]]
        return best, shares

    def _plan(self, scope: Scope) -> _Plan:
        if isinstance(scope, str) and scope in self._group_plans:
            return self._group_plans[scope]
        chosen = self.model.classes.in_scope(scope)
        plan = _Plan(self.model.head_for(chosen), np.where(chosen, 0, -np.inf).astype(np.float32), int(chosen.sum()))
        if isinstance(scope, str):
            self._group_plans[scope] = plan
        return plan


class _Session:
    def __init__(self, model: Model, head: int) -> None:
        graph = served_graph(model, head)
        options = onnxruntime.SessionOptions()
        # Calls already run in parallel, each on its handler's thread.
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False  # it would keep the largest batch's memory for good
        # Far quicker than weights inside the graph. They must live as long as the session does.
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(values) for values in graph.weights.values()]
        options.add_external_initializers(list(graph.weights), self._weights)
        self._session = onnxruntime.InferenceSession(graph.definition, options, providers=["CPUExecutionProvider"])

    def run(self, rows: Floats, mask: Floats, offset: Floats) -> list[Floats]:
        return list(self._session.run(["logits", "probabilities"], {"features": rows, "mask": mask, "offset": offset}))


def _top(logits: Floats, count: int) -> Indexes:
    if count == 1:
        return logits.argmax(axis=1)[:, None]
    candidates = np.sort(np.argpartition(-logits, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(logits, candidates, axis=1), axis=1, kind="stable")
    return np.take_along_axis(candidates, order, axis=1)
