"""Which encoders a classifier has. It records them as text, such as `image:microsoft/resnet-50`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import grpc
import numpy as np
from numpy.typing import NDArray

from zslclient.arguments import FilePath, OnProgress, texts
from zslclient.embedding import image, text
from zslclient.errors import ZslError
from zslclient.files.spooling import spooled
from zslclient.results import Classifier

_DEFAULTS = {"text": text.DEFAULT_MODEL, "image": image.DEFAULT_MODEL}


@dataclass(frozen=True)
class Encoders:
    """The names of the models for text samples, image samples and descriptions. An unused one is empty."""

    text: str = ""
    image: str = ""
    descriptions: str = ""

    @classmethod
    def of(cls, classifier: Classifier) -> Self:
        return cls.parse(classifier.encoder, classifier.shared_space)

    @classmethod
    def parse(cls, recorded: str, shared_space: bool = False) -> Self:
        """Read what a classifier records. Text in any other form is a user's note, and names no model."""
        parts = dict(part.partition(":")[::2] for part in recorded.split("; "))
        samples = parts.get("text", "")
        return cls(samples, parts.get("image", ""), parts.get("descriptions", samples if shared_space else ""))

    @property
    def sample_kind(self) -> str:
        return "text" if self.text else "image" if self.image else "features"

    @property
    def shared_space(self) -> bool:
        return bool(self.text) and self.text == self.descriptions

    def __str__(self) -> str:
        parts = {"text": self.text, "image": self.image, "descriptions": "" if self.shared_space else self.descriptions}
        return "; ".join(f"{kind}:{model}" for kind, model in parts.items() if model)

    @property
    def feature_width(self) -> int:
        return _loaded(self.sample_kind, self.text or self.image).width

    def features(self, items: Sequence[str], on_progress: OnProgress | None = None) -> NDArray[np.float32]:
        if self.sample_kind == "features":
            raise _no_encoder("samples", "features")
        return _encoded(_loaded(self.sample_kind, self.text or self.image), items, on_progress)

    def prototypes(self, names: Sequence[str], descriptions: Sequence[str]) -> NDArray[np.float32]:
        """A class with no description is described by its name."""
        if not self.descriptions:
            raise _no_encoder("descriptions", "attributes")
        words = [description or name.replace("_", " ") for name, description in zip(names, descriptions, strict=True)]
        return _encoded(_loaded("text", self.descriptions), words, None)


def models_named(flags: Iterable[str]) -> dict[str, str]:
    """Return the model for each kind of encoder, given values such as `text` and `image:MODEL`."""
    models: dict[str, str] = {}
    for flag in flags:
        kind, _, model = flag.partition(":")
        if kind not in _DEFAULTS or kind in models:
            raise ZslError(f"--encoder is {flag!r}; give text, image, text:MODEL or image:MODEL, and each kind once")
        models[kind] = str(Path(model).resolve()) if model and Path(model).is_dir() else model or _DEFAULTS[kind]
    return models


def encode_samples(
    classifier: Classifier, items: Iterable[FilePath], *, on_progress: OnProgress | None = None
) -> NDArray[np.float32]:
    """Return the features of texts, or of image files, from the encoder that a `Classifier` records."""
    if not isinstance(items, str):
        items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    return Encoders.of(classifier).features(texts(items, "items"), on_progress)


def encode_descriptions(classifier: Classifier, descriptions: Iterable[str]) -> NDArray[np.float32]:
    """Return a prototype for each description, from the encoder that a `Classifier` records."""
    words = texts(descriptions, "descriptions")
    return Encoders.of(classifier).prototypes(words, words)


@cache
def _loaded(kind: str, model: str) -> text.TextEncoder | image.ImageEncoder:
    return text.TextEncoder(model) if kind == "text" else image.ImageEncoder(model)


def _encoded(
    encoder: text.TextEncoder | image.ImageEncoder, items: Sequence[str], on_progress: OnProgress | None
) -> NDArray[np.float32]:
    def blocks() -> Iterator[NDArray[np.float32]]:
        for start in range(0, len(items), encoder.block_size):
            if on_progress is not None:
                on_progress(start, len(items))
            yield encoder(items[start : start + encoder.block_size])

    return spooled(blocks(), encoder.width)


def _no_encoder(what: str, instead: str) -> ZslError:
    message = f"this classifier has no encoder for {what}; give {instead}, or import into a new one with --encoder"
    return ZslError(message, grpc.StatusCode.FAILED_PRECONDITION)
