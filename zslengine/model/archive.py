"""The stored form of a model: an uncompressed `.npz` of plain arrays, with a JSON manifest. Nothing is pickled.

The tags and the stored field names are the format, so they never change. A new field needs a default.
"""

import json
import os
import tempfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from zslengine.arrays import Arrays
from zslengine.errors import InvalidInputError
from zslengine.model.classes import Classes
from zslengine.model.core import Calibration, Core
from zslengine.model.layers import Concat, Dense, LeakyRelu, Rescale, Residual, Sample, Sigmoid, SignedRoot, UnitLength
from zslengine.model.model import Model
from zslengine.model.records.blend import BlendBuilder, MeanPredictor, Precision
from zslengine.model.records.cosine import CosineBuilder
from zslengine.model.records.discriminant import DiscriminantBuilder
from zslengine.model.records.regression import MeanRegression, RegressionBuilder
from zslengine.model.records.softmax import SoftmaxBuilder
from zslengine.model.records.synthesis import Synthesiser
from zslengine.model.rejection import Rejector

_FORMAT = 1
_TYPES: dict[str, type] = {
    "model": Model,
    "core": Core,
    "classes": Classes,
    "combiner": Calibration,
    "rejector": Rejector,
    "unit-length": UnitLength,
    "signed-root": SignedRoot,
    "rescale": Rescale,
    "dense": Dense,
    "leaky-relu": LeakyRelu,
    "beside": Concat,
    "residual": Residual,
    "sigmoid": Sigmoid,
    "sample": Sample,
    "mean-regression": MeanRegression,
    "synthesiser": Synthesiser,
    "regression-encoder": RegressionBuilder,
    "discriminant-encoder": DiscriminantBuilder,
    "softmax-encoder": SoftmaxBuilder,
    "blend-encoder": BlendBuilder,
    "cosine-encoder": CosineBuilder,
    "prediction": MeanPredictor,
    "precision": Precision,
}
_TAGS = {kind: tag for tag, kind in _TYPES.items()}
# Fields that are stored under another name than they have in the code.
_STORED_NAMES = {
    "record_builder": "encoder",
    "calibration": "combiner",
    "prior_count": "example_anchor",
    "noise_scale": "spread",
    "predictor": "prediction",
    "length_equalisation": "evening",
    "hubness_penalty": "crowding",
}
_TOO_NEW = "this model was saved by a newer release of zslengine; upgrade to open it"

Part = TypeVar("Part", Model, Core)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the whole model, which can still take new classes. The file is replaced whole or not at all."""
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        draft = Path(folder, "model")
        with draft.open("wb") as file:
            write_part(model, file)
        draft.replace(path)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save_model` wrote. The file holds plain arrays and JSON, so nothing is unpickled."""
    with open(path, "rb") as file:
        return read_part(Model, file)


def write_part(part: Model | Core, file: IO[bytes]) -> None:
    arrays: Arrays = {}
    manifest = json.dumps({"format": _FORMAT, "root": _describe(part, arrays)})
    np.savez(file, allow_pickle=False, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)


def read_part(kind: type[Part], file: IO[bytes]) -> Part:
    try:
        with np.lib.npyio.NpzFile(file) as arrays:
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["format"] > _FORMAT:
                raise InvalidInputError(_TOO_NEW)
            part = _build(manifest["root"], dict(arrays))
    except (InvalidInputError, MemoryError):
        raise
    except Exception:  # zipfile, NumPy and json raise a dozen kinds for a damaged file
        part = None
    if not isinstance(part, kind):
        raise InvalidInputError("the file is not a saved model, or is damaged; give one that save_model wrote")
    return part


def _field_names(kind: type) -> dict[str, str]:
    """Map each field's stored name to its name in the code."""
    return {_STORED_NAMES.get(field.name, field.name): field.name for field in fields(kind)}


def _describe(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray):
        # An array that serves in two places is stored once.
        key = next((key for key, stored in arrays.items() if stored is value), f"array_{len(arrays)}")
        arrays[key] = value
        return {"array": key}
    if is_dataclass(value):
        parts = {stored: _describe(getattr(value, name), arrays) for stored, name in _field_names(type(value)).items()}
        return {"type": _TAGS[type(value)], "fields": parts}
    return [_describe(item, arrays) for item in value] if isinstance(value, tuple) else value


def _build(description: Any, arrays: Arrays) -> Any:
    match description:
        case {"array": key}:
            return arrays[key]
        case {"type": tag, "fields": parts}:
            if tag not in _TYPES:
                raise InvalidInputError(_TOO_NEW)
            names = _field_names(_TYPES[tag])
            return _TYPES[tag](**{names[stored]: _build(part, arrays) for stored, part in parts.items()})
        case list():
            return tuple(_build(item, arrays) for item in description)
    return description
