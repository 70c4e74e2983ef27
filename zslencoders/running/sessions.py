"""Opens ONNX Runtime sessions, on the CPU or on a GPU."""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from zslencoders.errors import DeviceError, gpu_advice

onnxruntime.disable_telemetry_events()

CUDA = "CUDAExecutionProvider"


def open_session(graph: bytes | Path, options: onnxruntime.SessionOptions, device: str) -> onnxruntime.InferenceSession:
    """Every session is opened here, so that none that was meant for a GPU runs on the CPU."""
    if device == "cpu":
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    check_gpu(device)
    return _open_on_gpu(graph, options, device)


@cache
def check_gpu(device: str) -> None:
    """Run a small graph with the CPU forbidden, and check its answer."""
    if CUDA not in onnxruntime.get_available_providers():
        # The two builds share their files, so removing one of them breaks the other.
        cure = "run `pip uninstall onnxruntime onnxruntime-gpu`, then install the extra `server-gpu` alone"
        raise _unusable(device, f"it has no CUDA support; {cure}")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    try:
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed beside torch
        (lengths,) = _open_on_gpu(_probe(), options, device).run(None, {"rows": np.ones((4, 4), np.float32)})
    except DeviceError:
        raise
    except Exception as error:  # the runtime's errors share no other base class
        raise _unusable(device, gpu_advice(error)) from None
    if not np.allclose(lengths, 0.5, atol=1e-4):
        raise _unusable(device, "it gave a wrong answer; check the card with nvidia-smi")


def open_graph(folder: Path, name: str, device: str = "cpu", threads: int = 1) -> onnxruntime.InferenceSession:
    """Open one of an encoder's graphs. A quantised one has a twin for GPUs, which computes in float32."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors are raised, too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would keep a plan for every shape of input
    if device == "cpu":  # the fused operator takes several times as long there as the two that it replaces
        options.add_session_config_entry("optimization.disable_specified_optimizers", "SkipLayerNormFusion")
    twin = folder / f"{name}.float.onnx"
    return open_session(twin if device != "cpu" and twin.exists() else folder / f"{name}.onnx", options, device)


def _open_on_gpu(graph: bytes | Path, options: onnxruntime.SessionOptions, device: str) -> onnxruntime.InferenceSession:
    """Left alone, ONNX Runtime would use the CPU in place of a GPU that fails, now or in a run, and only log it."""
    # TF32 keeps three digits, so a GPU's answers would differ from a CPU's.
    settings = {"device_id": device.partition(":")[2] or "0", "use_tf32": "0"}
    session = onnxruntime.InferenceSession(graph, options, providers=[(CUDA, settings)], enable_fallback=False)
    if session.get_providers()[0] != CUDA:
        raise _unusable(device, "it would fall back to the CPU; check the card and its driver with nvidia-smi")
    return session


def _probe() -> bytes:
    """A product alone would pass on a card that the runtime has no kernels for, because cuBLAS brings its own."""
    from onnx import parser

    return parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        probe (float[4, 4] rows) => (float[4, 1] lengths) {
            product = MatMul(rows, rows)
            shares = Softmax(product)
            lengths = ReduceL2 <axes = [1]> (shares)
        }
    """).SerializeToString()


def _unusable(device: str, advice: str) -> DeviceError:
    return DeviceError(f"ONNX Runtime cannot use {device}: {advice}")
