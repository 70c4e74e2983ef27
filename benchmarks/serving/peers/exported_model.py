"""The exported file, run as our own server runs its graph: one thread, and no spinning."""

import os
from typing import Any

import numpy as np
import onnxruntime

_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = 1
_options.add_session_config_entry("session.intra_op.allow_spinning", "0")
_session = onnxruntime.InferenceSession(os.environ["BENCH_MODEL"], _options, providers=["CPUExecutionProvider"])
_WIDTH = _session.get_inputs()[0].shape[1]


def best_classes(data: bytes) -> tuple[Any, Any]:
    (probabilities,) = _session.run(None, {"features": np.frombuffer(data, "<f4").reshape(-1, _WIDTH)})
    return probabilities.argmax(axis=1).astype("<i4"), probabilities.max(axis=1)
