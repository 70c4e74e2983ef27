"""What a cosine between a row and a prototype means, before there are rows to measure that on."""

from dataclasses import dataclass, replace

import numpy as np

from zslencoders.choice import DEFAULT_MODELS, MULTILINGUAL_MODEL, recorded_models
from zslengine.arrays import Floats, unit_rows
from zslengine.data import TrainingData

_MOST_VECTORS = 1000


@dataclass(frozen=True)
class CosineScale:
    sharpness: float  # the factor that turns cosines into logits
    spread: float  # the total variance of unit rows
    best: tuple[float, float] | None  # the mean and deviation of a row's cosine with its nearest prototype, if known
    cross_modal: bool = False


def _of_texts(unrelated: float) -> CosineScale:
    """Text encoders differ mainly in the cosine of two unrelated texts. The rest is alike, in the range above that."""
    spread = 1 - unrelated
    return CosineScale(16 / spread, 0.9 * spread, (unrelated + 0.5 * spread, 0.16 * spread))


# The texts' sharpness was fitted on BANKING77's training rows, and their best cosines on CLINC150's. An image-text
# model's sharpness is the one that it was trained with. SigLIP's other figures are from the grocery photographs.
_KNOWN = {
    DEFAULT_MODELS["text"]: _of_texts(0.07),
    "sentence-transformers/all-MiniLM-L12-v2": _of_texts(0.07),
    "sentence-transformers/all-mpnet-base-v2": _of_texts(0.06),
    MULTILINGUAL_MODEL: _of_texts(0.07),
    "intfloat/e5-small-v2": CosineScale(76, 0.2, (0.856, 0.036)),
    DEFAULT_MODELS["image-text"]: CosineScale(117, 0.35, (0.11, 0.025), cross_modal=True),
}
_OTHER_IMAGE_TEXT = CosineScale(100, 0.35, None, cross_modal=True)


def cosine_scale(data: TrainingData) -> CosineScale:
    """Take the figures of the data's encoder if we have them, and otherwise judge by the vectors."""
    kind, model = recorded_models(data.encoder, data.shared_space)[0] or ("", "")
    if model in _KNOWN:
        return _KNOWN[model]
    prototypes = unit_rows(_some(data.prototypes))
    pairs = (prototypes @ prototypes.T)[np.triu_indices(len(prototypes), 1)]
    # Classes are often related, so the least alike say most about unrelated texts.
    unrelated = float(np.clip(np.quantile(pairs, 0.1), 0, 0.9)) if len(pairs) else 0.0
    rows = data.features if len(data.features) or data.pool is None else data.pool
    best = (unit_rows(_some(rows)) @ prototypes.T).max(axis=1)
    # In a joint space, photographs lie further from their own names than the names do from each other.
    if kind == "image-text" or (len(best) and len(pairs) and np.median(best) < pairs.mean() / 2):
        return replace(_OTHER_IMAGE_TEXT, best=(float(best.mean()), float(best.std())) if len(best) > 1 else None)
    return _of_texts(unrelated)


def _some(vectors: Floats) -> Floats:
    return vectors[:: len(vectors) // _MOST_VECTORS + 1]
