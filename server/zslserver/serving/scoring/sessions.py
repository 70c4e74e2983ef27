"""ONNX Runtime sessions, on the CPU or on a GPU."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import onnxruntime

from zslencoders.errors import DeviceError
from zslencoders.running.sessions import check_gpu, open_session
from zslengine.arrays import Floats
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslengine.model.export import ServedGraph
from zslserver.errors import UnavailableError
from zslserver.serving.scoring.turns import LARGE_MODELS

_WEIGHT_COPIES = 2  # ours, and the runtime's rearranged one
_LARGE_BYTES = 8 << 20


class Session:
    def __init__(self, graph: ServedGraph, device: str) -> None:
        options = onnxruntime.SessionOptions()
        # Calls already run in parallel, each on its handler's thread.
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = device != "cpu"  # on the CPU, it would keep the largest batch's memory for good
        # Far quicker than weights inside the graph. They must live as long as the session does.
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(values) for values in graph.weights.values()]
        options.add_external_initializers(list(graph.weights), self._weights)
        self._feeds = graph.feeds
        is_large = sum(values.nbytes for values in graph.feeds.values()) > _LARGE_BYTES
        self._turn = LARGE_MODELS.taking_one if is_large else nullcontext
        with _as_unavailable():
            self._session = open_session(graph.definition, options, device)
        self.byte_count = _WEIGHT_COPIES * sum(values.nbytes for values in graph.weights.values())
        self.byte_count += sum(values.nbytes for values in graph.feeds.values() if values.flags.owndata)

    def run(self, rows: Floats, mask: Floats, offset: Floats) -> list[Floats]:
        with self._turn():
            return self._session.run(None, {"features": rows, "mask": mask, "offset": offset, **self._feeds})


def check_device(device: str) -> None:
    """Refuse a device that cannot run a graph."""
    if device == "cpu":
        return
    if not re.fullmatch(r"cuda(:[0-9]{1,3})?", device):
        raise InvalidInputError(f"device is {quoted(device)}; use cpu, cuda, or a numbered GPU such as cuda:1")
    with _as_unavailable():
        check_gpu(device)


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        raise UnavailableError(str(error)) from None
