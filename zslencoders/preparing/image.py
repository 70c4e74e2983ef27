"""Prepares an image model, or both halves of an image-text model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

from zslencoders.description import TOKENIZER_FILE, Description, ImageDescription, TextDescription
from zslencoders.errors import PreparationError
from zslencoders.preparing.export import export, load_network, load_tokenizer
from zslencoders.preparing.graphs import Builder, save_graph, set_output
from zslencoders.preparing.image_processor import read_processor
from zslencoders.preparing.quantise import quantise
from zslencoders.preparing.sources import read_json
from zslencoders.preparing.text.head import unit_length
from zslencoders.preparing.text.rotation import rotate
from zslencoders.preparing.text.vocabulary import write_tokenizer
from zslencoders.running.sessions import open_graph

_IMAGE_TEXT_TYPES = ("siglip", "clip")
_DESCRIPTIONS = ("a photo of something red", "lighthouse", "two children walk a dog along a beach at sunset")
_LEAST_COSINE = 0.99


@dataclass(frozen=True)
class Tower:
    """The part of a network that encodes images, or the part that encodes texts."""

    network: Any
    function: Callable[[torch.Tensor], torch.Tensor]
    name: str
    input_name: str
    axes: dict[int, str]  # those of the input whose size varies
    probes: list[NDArray[Any]]  # inputs of one row each

    def write(self, target: Path, *, unit: bool = False, quantised: bool = False) -> int:
        """Write the graph, and return its vectors' width. It is quantised only if the vectors then barely move."""
        expected = np.concatenate([self.function(torch.as_tensor(probe)).numpy() for probe in self.probes])
        if not np.isfinite(expected).all():
            raise PreparationError(f"the model lacks weights that it needs for {self.name}s; give a whole model")
        self._save(target, unit, quantised)
        if (self._cosines(target, expected) >= _LEAST_COSINE).all():
            return expected.shape[1]
        if quantised:
            return self.write(target, unit=unit)
        raise PreparationError(
            f"as an ONNX graph, the model gives other vectors for {self.name}s; choose another model"
        )

    def _save(self, target: Path, unit: bool, quantised: bool) -> None:
        model = export(self.network, self.function, self.input_name, np.repeat(self.probes[0], 2, axis=0), self.axes)
        vectors, twin = model.graph.output[0].name, None
        set_output(model.graph, unit_length(Builder(model, "head"), vectors) if unit else vectors)
        if quantised:
            rotate(model)
            model, twin = quantise(model)
        save_graph(model, target, self.name, twin)

    def _cosines(self, target: Path, expected: NDArray[np.float32]) -> NDArray[np.float32]:
        session = open_graph(target, self.name)
        found = np.concatenate([session.run(None, {self.input_name: probe})[0] for probe in self.probes])
        return (found * expected).sum(axis=1) / np.linalg.norm(found, axis=1) / np.linalg.norm(expected, axis=1)


def write_image_encoder(source: Path, target: Path, kind: str, name: str, legacy: bool) -> Description:
    config = read_json(source / "config.json")
    has_text = config.get("model_type") in _IMAGE_TEXT_TYPES
    if kind == "image-text" and not has_text:
        raise PreparationError(
            f"the model's type is {str(config.get('model_type'))[:100]!r}; for image-text, choose a SigLIP or a CLIP"
        )
    if not any(source.glob("*.safetensors")):
        raise PreparationError("an image model needs its safetensors, and no code of its own; choose another model")
    if isinstance(config.get("backbone"), str):
        raise PreparationError("the model's configuration names another as its backbone; give that model itself")
    processing = read_processor(source)
    network, missing = load_network(source)
    for key, weights in network.named_parameters():
        if key in missing:  # in place of random values, so that we can tell whether the vectors depend on them
            weights.fill_(torch.nan)
    colours, black = torch.tensor(processing.colours), torch.tensor(processing.black)

    def vectors_of(pixels: torch.Tensor) -> torch.Tensor:
        values = (pixels.float() @ colours + black).permute(0, 3, 1, 2)
        if has_text:
            return network.get_image_features(pixel_values=values).pooler_output
        return _pooled(network(pixel_values=values), has_pooler=not any("pooler" in key for key in missing))

    image = processing.description.model_copy(update={"decodes_plainly": legacy})
    tower = Tower(network, vectors_of, "image", "pixels", {0: "rows"}, _made_pictures(image))
    if kind == "image":
        return Description(kind=kind, model=name, width=tower.write(target), image=image)
    text, text_tower = _text_tower(network, source, target)
    # An error in one prototype would tilt the answer for every photograph, so descriptions stay in float32.
    text_tower.write(target, unit=True)
    width = tower.write(target, unit=True, quantised=True)
    return Description(kind=kind, model=name, width=width, text=text, image=image)


def _pooled(output: Any, has_pooler: bool) -> torch.Tensor:
    if has_pooler and (pooled := output.get("pooler_output")) is not None:
        return pooled.flatten(1)
    states = output.last_hidden_state
    return states[:, 0] if states.ndim == 3 else states.mean((2, 3))


def _made_pictures(image: ImageDescription) -> list[NDArray[Any]]:
    """Random patches of colour, from coarse to fine."""
    random = np.random.default_rng(0)
    patches = (Image.fromarray(random.integers(0, 256, (side, side, 3), np.uint8)) for side in (3, 8, 24))
    return [np.array(patch.resize(image.size))[None] for patch in patches]


def _text_tower(network: Any, source: Path, target: Path) -> tuple[TextDescription, Tower]:
    window = network.config.text_config.max_position_embeddings
    if network.config.model_type == "clip":
        # It pools at the closing token, and no token sees a later one, so padding would change nothing.
        tokenizer = load_tokenizer(source).backend_tokenizer
        text, axes = write_tokenizer(tokenizer, target, window), {0: "rows", 1: "length"}
    else:
        # SigLIP was trained on lower case, with the padding in view, and pools at the last place.
        tokenizer, pad_id = _siglip_tokenizer(source)
        text, axes = write_tokenizer(tokenizer, target, window, lower_case=True, pad_id=pad_id), {0: "rows"}

    def vectors_of(ids: torch.Tensor) -> torch.Tensor:
        return network.get_text_features(input_ids=ids).pooler_output

    probes = [np.array([tokenizer.encode(sentence).ids]) for sentence in _DESCRIPTIONS]
    tower = Tower(network, vectors_of, "text", "input_ids", axes, probes)
    return text.model_copy(update={"reads_windows": False}), tower


def _siglip_tokenizer(source: Path) -> tuple[Tokenizer, int]:
    """`transformers` would pass this file over, and ask for the sentencepiece library."""
    if not (source / TOKENIZER_FILE).exists():
        raise PreparationError(f"the model has no {TOKENIZER_FILE}; copy it from the model that this one was made from")
    tokenizer = Tokenizer.from_file(str(source / TOKENIZER_FILE))
    pad = read_json(source / "tokenizer_config.json").get("pad_token", "</s>")
    if (pad_id := tokenizer.token_to_id(pad if isinstance(pad, str) else pad["content"])) is None:
        raise PreparationError(f"the model's {TOKENIZER_FILE} lacks its padding token; give the model's own tokenizer")
    return tokenizer, pad_id
