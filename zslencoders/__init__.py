"""Texts and images to vectors. ONNX Runtime runs an encoder, and torch is needed only to prepare one."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, as the runtime loads
