"""The device of the tests that need a real GPU. `python -m benchmarks gpu` names one, and then they may not skip."""

import os

import pytest
import torch

GPU = os.environ.get("ZSL_TEST_DEVICE", "cuda")
needs_gpu = pytest.mark.skipif(
    "ZSL_TEST_DEVICE" not in os.environ and not torch.cuda.is_available(), reason="needs a CUDA device"
)
