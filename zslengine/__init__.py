"""Zero-shot classifiers: arrays in, a model out. Only the names in `__all__` are public (docs/engine.md)."""

from importlib.util import find_spec

# torch is only looked for: it loads when a method that needs it starts to train.
if not (find_spec("pydantic") and find_spec("onnx") and find_spec("torch")):
    raise ImportError('the engine needs its extra; in the project\'s folder, run: pip install ".[engine]"')

from zslengine.archive import load_model, save_model
from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError, TrainingCancelledError, TrainingError
from zslengine.export import to_onnx
from zslengine.hardness import RankedClass, Ranking, rank_by_similarity
from zslengine.metrics import ClassAccuracy, Metrics, evaluate
from zslengine.model import Model
from zslengine.monitor import Monitor, Progress
from zslengine.training import TrainingResult, train

__all__ = [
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
    "evaluate",
    "load_model",
    "rank_by_similarity",
    "save_model",
    "to_onnx",
    "train",
]
