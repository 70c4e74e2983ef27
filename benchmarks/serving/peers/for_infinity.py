"""Infinity's own command, with two changes that its ONNX engine needs to be at its best on one core."""

from typing import Any

import onnxruntime
from infinity_emb.cli import cli
from infinity_emb.transformer import utils_optimum

_open_session = onnxruntime.InferenceSession.__init__
_OptimizationConfig = utils_optimum.OptimizationConfig


def _open_on_one_thread(session: Any, model: Any, sess_options: Any = None, *others: Any, **keywords: Any) -> None:
    """Infinity has no setting for this, and ONNX Runtime would take every core."""
    options = sess_options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    _open_session(session, model, options, *others, **keywords)


def _optimization_config(optimize_with_onnxruntime_only: bool, **settings: Any) -> Any:
    """Optimum 2 refuses this keyword, and Infinity would then leave the graph unoptimised."""
    return _OptimizationConfig(**settings)


onnxruntime.InferenceSession.__init__ = _open_on_one_thread
utils_optimum.OptimizationConfig = _optimization_config
cli()
