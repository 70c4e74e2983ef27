"""Each message is for the user: it names the cause and the cure."""

import re

_NEEDS = "docs/guides/deploy.md#gpus"
_GPU_FAULTS = {
    "no NVIDIA driver": "there is no NVIDIA driver; install one, or give the container the GPU",
    "driver on your system is too old|driver version is insufficient|forward compatibility was attempted": (
        f"the NVIDIA driver is too old for this build's CUDA; upgrade it ({_NEEDS})"
    ),
    "no kernel image|ARCH_MISMATCH|architectural feature absent": (
        f"this build has no kernels for the card; use another card ({_NEEDS}), or a build that was made for this one"
    ),
    "no CUDA GPUs|no CUDA-capable device|invalid device ordinal|invalid device id": (
        "there is no such GPU; see those that nvidia-smi lists and CUDA_VISIBLE_DEVICES allows"
    ),
    "out of memory|ALLOC_FAILED": "the card has no memory free; stop the programs that nvidia-smi lists",
    "fall ?back to (the )?CPU|failed to load|cannot open shared object": (
        f"the driver, CUDA or cuDNN did not load, so it would fall back to the CPU; install what is missing ({_NEEDS})"
    ),
}


class EncoderError(ValueError):
    """A text or an image that cannot be encoded."""


class TooLargeError(EncoderError):
    """A text or an image that is past a stated limit."""


class PreparationError(Exception):
    """A model that cannot be fetched, converted or loaded."""


class DeviceError(Exception):
    """A GPU that the runtime cannot use."""


class MissingExtraError(PreparationError, ImportError):
    """An optional library that is not installed."""


def gpu_advice(error: BaseException) -> str:
    """The cause of a GPU's failure, and its cure. Torch and ONNX Runtime both pass on CUDA's own words."""
    message = " ".join(str(error).split())
    for pattern, advice in _GPU_FAULTS.items():
        if re.search(pattern, message, re.IGNORECASE):
            return advice
    return f"{message[:300] or type(error).__name__}; check the card and its driver with nvidia-smi"


def cause_of(error: BaseException) -> str:
    """Shorten a library's message to part of one line."""
    return " ".join(str(error).split())[:300] or type(error).__name__
