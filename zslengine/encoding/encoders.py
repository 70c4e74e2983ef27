"""The encoders of one classifier: one for its rows, and perhaps one for its classes' descriptions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zslencoders.checks import check_texts
from zslencoders.choice import KINDS, name_as_text
from zslencoders.encoder import prototypes_of
from zslengine.checks import quoted
from zslengine.encoding.prepared import Prepared
from zslengine.encoding.rows import invalid_input, warned
from zslengine.errors import InvalidInputError

_DESCRIPTIONS = "descriptions"


@dataclass(frozen=True)
class Encoders:
    samples: Prepared | None = None
    descriptions: Prepared | None = None

    @classmethod
    def named(cls, encoder: str | None, shared_space: bool) -> Self:
        """Prepare the encoders in a string such as `text` or `image:MODEL; descriptions:MODEL`, as a server names them.

        In a shared space, the samples' encoder serves for descriptions too, if it reads text.
        """
        if encoder is None:
            return cls()
        parts = [part.strip().partition(":") for part in encoder.split(";")] if isinstance(encoder, str) else []
        models = {kind: model for kind, _, model in parts}
        kind = next((kind for kind in KINDS if kind in models), None)
        if not parts or len(parts) != (kind is not None) + (_DESCRIPTIONS in models):
            raise InvalidInputError(
                f"encoder is {quoted(str(encoder))}; give text, image or image-text, perhaps followed by :MODEL, "
                "and perhaps by '; descriptions' or '; descriptions:MODEL'"
            )
        samples = Prepared.from_model(kind, models[kind]) if kind else None
        if _DESCRIPTIONS in models:
            return cls(samples, Prepared.from_model("text", models[_DESCRIPTIONS]))
        return cls(samples, samples if shared_space and kind != "image" else None)

    def prototypes(self, classes: Mapping[str, Any], device: str) -> dict[str, Any]:
        """Turn what is given for each class into a vector. A class with no description is described by its name."""
        described = {name: value for name, value in classes.items() if is_description(value)}
        if self.descriptions and len(described) < len(classes) and self.descriptions.description.tuned:
            raise InvalidInputError(
                f"class {quoted(min(classes.keys() - described.keys()))} is a vector, but only this classifier has "
                "its tuned encoder; describe the class in words"
            )
        if not described:
            return dict(classes)
        if self.descriptions is None:
            raise InvalidInputError(
                f"class {quoted(next(iter(described)))} has no vector, and this classifier has no encoder for "
                "descriptions; give its vector, or fit with an encoder that reads text, such as encoder='text'"
            )
        encoder = self.descriptions.on(device)
        texts = {name: words_of(name, value, encoder.kind) for name, value in described.items()}
        with invalid_input():
            for name, words in texts.items():
                check_texts(words, f"prototypes[{quoted(name)}]")
        encoded = encoder.encode_descriptions([text for words in texts.values() for text in words])
        prototypes = prototypes_of(warned(encoder, encoded, _DESCRIPTIONS), map(len, texts.values()))
        return {**classes, **dict(zip(texts, prototypes, strict=True))}


def is_description(value: Any) -> bool:
    """Nothing, a text or several texts, as against a vector."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return all(isinstance(item, str) for item in value)
    return value is None or isinstance(value, str)


def words_of(name: str, value: Any, kind: str) -> list[str]:
    return _listed(value) or [name_as_text(name, kind)]


def is_undescribed(value: Any) -> bool:
    return is_description(value) and not _listed(value)


def _listed(value: Any) -> list[str]:
    texts = [] if value is None else [value] if isinstance(value, str) else value
    return [str(text) for text in texts if text.strip()]
