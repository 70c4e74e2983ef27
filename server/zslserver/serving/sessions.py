"""ONNX Runtime sessions, on the CPU or on a GPU."""

import re

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from zslencoders.errors import DeviceError
from zslencoders.running.sessions import CUDA, no_gpu, open_session
from zslengine.arrays import Floats
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslengine.model.export import ServedGraph
from zslserver.errors import UnavailableError

_WEIGHT_COPIES = 2  # ours, and the runtime's rearranged one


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
        self._session = _open(graph.definition, options, device)
        self.byte_count = _WEIGHT_COPIES * sum(values.nbytes for values in graph.weights.values())
        self.byte_count += sum(values.nbytes for values in graph.feeds.values() if values.flags.owndata)

    def run(self, rows: Floats, mask: Floats, offset: Floats) -> list[Floats]:
        return self._session.run(None, {"features": rows, "mask": mask, "offset": offset, **self._feeds})


def check_device(device: str) -> None:
    """Refuse a device that cannot run a graph. Left alone, ONNX Runtime would use the CPU and only log it."""
    if device == "cpu":
        return
    if not re.fullmatch(r"cuda(:[0-9]{1,3})?", device):
        raise InvalidInputError(f"device is {quoted(device)}; use cpu, cuda, or a numbered GPU such as cuda:1")
    if CUDA not in onnxruntime.get_available_providers():
        raise UnavailableError(
            "this ONNX Runtime has no CUDA support; run `pip uninstall onnxruntime`, "
            "then install the extra `server-gpu`, or leave out --device"
        )
    onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed beside torch
    rows, product = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1]) for name in ("rows", "product"))
    graph = helper.make_graph([helper.make_node("Gemm", ["rows", "rows"], ["product"])], "probe", [rows], [product])
    probe = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    try:
        _open(probe, onnxruntime.SessionOptions(), device).run(None, {"rows": np.ones((1, 1), np.float32)})
    except UnavailableError:
        raise
    except Exception as error:  # the runtime's errors share no base class
        raise UnavailableError(str(no_gpu(device, " ".join(str(error).split())[-300:]))) from None


def _open(definition: bytes, options: onnxruntime.SessionOptions, device: str) -> onnxruntime.InferenceSession:
    try:
        return open_session(definition, options, device)
    except DeviceError as error:
        raise UnavailableError(str(error)) from None
