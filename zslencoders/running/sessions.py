"""Opens ONNX Runtime sessions, on the CPU or on a GPU."""

from pathlib import Path

import onnxruntime

from zslencoders.errors import DeviceError

onnxruntime.disable_telemetry_events()

CUDA = "CUDAExecutionProvider"


def open_session(graph: bytes | Path, options: onnxruntime.SessionOptions, device: str) -> onnxruntime.InferenceSession:
    """Left alone, ONNX Runtime would use the CPU in place of a GPU that fails, and only log it."""
    if device == "cpu":
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    if CUDA not in onnxruntime.get_available_providers():
        raise no_gpu(device, "this ONNX Runtime has no CUDA support")
    # TF32 keeps three digits, so a GPU's answers would differ from a CPU's.
    settings = {"device_id": device.partition(":")[2] or "0", "use_tf32": "0"}
    session = onnxruntime.InferenceSession(graph, options, providers=[(CUDA, settings)], enable_fallback=False)
    if session.get_providers()[0] != CUDA:
        raise no_gpu(device, "it would fall back to the CPU")
    return session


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


def no_gpu(device: str, cause: str) -> DeviceError:
    return DeviceError(
        f"the runtime cannot use {device} ({cause}); check the GPU, its driver, CUDA and cuDNN, or leave out --device"
    )
