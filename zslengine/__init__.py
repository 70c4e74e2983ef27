"""Zero-shot classifiers: arrays in, a model out. Only the names in `__all__` are public (docs/reference/library.md)."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

# torch is only looked for: it loads when a method that needs it starts to train.
if not (find_spec("pydantic") and find_spec("onnx") and find_spec("torch")):
    raise ImportError('the engine needs its extra; in the project\'s folder, run: pip install ".[engine]"')

from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError, TrainingCancelledError, TrainingError
from zslengine.estimator import ZeroShotClassifier
from zslengine.evaluation.hardness import RankedClass, Ranking, rank_by_similarity
from zslengine.evaluation.metrics import ClassAccuracy, Metrics, evaluate
from zslengine.methods.task import Candidate
from zslengine.model.archive import load_model, save_model
from zslengine.model.model import Model
from zslengine.monitor import Monitor, Progress
from zslengine.training import TrainingResult, train

if TYPE_CHECKING:
    from zslengine.model.export import to_onnx
else:

    def __getattr__(name: str) -> object:
        """onnx takes a second to load, and training does not need it."""
        if name != "to_onnx":
            raise AttributeError(f"module 'zslengine' has no attribute {name!r}")
        from zslengine.model.export import to_onnx

        return to_onnx


__all__ = [
    "Candidate",
    "ClassAccuracy",
    "InvalidInputError",
    "Metrics",
    "Model",
    "Monitor",
    "Progress",
    "RankedClass",
    "Ranking",
    "TrainingCancelledError",
    "TrainingData",
    "TrainingError",
    "TrainingResult",
    "ZeroShotClassifier",
    "evaluate",
    "load_model",
    "rank_by_similarity",
    "save_model",
    "to_onnx",
    "train",
]
