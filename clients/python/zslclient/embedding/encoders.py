"""Which encoders a classifier has. It records them as text, such as `image:microsoft/resnet-50`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import grpc

from zslclient.errors import ZslError
from zslclient.results import Classifier
from zslencoders.choice import DEFAULT_MODELS, KINDS, recorded_models


class Model(NamedTuple):
    kind: str  # one of KINDS
    name: str  # a name on the hub, a folder's absolute path, or what the server calls an uploaded folder

    @property
    def source(self) -> str | Path:
        return Path(self.name) if Path(self.name).is_absolute() else self.name

    @property
    def is_uploaded(self) -> bool:
        return self.name.startswith("upload:")

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class Encoders:
    samples: Model | None = None
    descriptions: Model | None = None

    @classmethod
    def of(cls, classifier: Classifier) -> Self:
        return cls(*(model and Model(*model) for model in recorded_models(classifier.encoder, classifier.shared_space)))

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(filter(None, (self.samples, self.descriptions))))

    @property
    def sample_kind(self) -> str:
        """What a sample is: text, image or features."""
        return "features" if self.samples is None else "text" if self.samples.kind == "text" else "image"

    @property
    def shared_space(self) -> bool:
        return self.samples is not None and self.samples == self.descriptions

    def model_for(self, field: str) -> Model:
        """Return the model that encodes texts, images or descriptions."""
        if model := self.descriptions if field == "descriptions" else self.samples:
            return model
        what, instead = ("descriptions", "attributes") if field == "descriptions" else ("samples", "features")
        message = f"this classifier has no encoder for {what}; give {instead}, or import into a new one with --encoder"
        raise ZslError(message, grpc.StatusCode.FAILED_PRECONDITION)

    def renamed(self, names: Mapping[Model, str]) -> "Encoders":
        return Encoders(*(model and Model(model.kind, names[model]) for model in (self.samples, self.descriptions)))

    def __str__(self) -> str:
        parts = [str(self.samples)] if self.samples else []
        if self.descriptions and not self.shared_space:
            parts.append(f"descriptions:{self.descriptions.name}")
        return "; ".join(parts)


def models_named(flags: Iterable[str]) -> dict[str, str]:
    """Return the model for each kind of encoder, given values such as `text` and `image:MODEL`."""
    models: dict[str, str] = {}
    for flag in flags:
        kind, _, model = flag.partition(":")
        if kind not in KINDS or kind in models:
            advice = "give text, image or image-text, perhaps with :MODEL, and each kind once"
            raise ZslError(f"--encoder is {flag!r}; {advice}")
        if model and Path(model).is_dir():
            model = str(Path(model).resolve())
        elif model.startswith((".", "~")) or Path(model).is_absolute():
            raise ZslError(f"--encoder is {flag!r}, but there is no such folder; check the path")
        models[kind] = model or DEFAULT_MODELS[kind]
    if "image-text" in models and len(models) > 1:
        raise ZslError("--encoder is image-text, which encodes both the images and the classes; give it alone")
    return models
