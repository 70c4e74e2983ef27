"""Prepares an image model, or both halves of an image-text model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer

from zslencoders.description import TOKENIZER_FILE, Description, ImageDescription, TextDescription
from zslencoders.errors import PreparationError
from zslencoders.preparing.export import export, load_network, load_tokenizer
from zslencoders.preparing.graphs import Builder, save_graph, set_output
from zslencoders.preparing.head import unit_length
from zslencoders.preparing.image_processor import read_processor
from zslencoders.preparing.sources import read_json
from zslencoders.preparing.vocabulary import write_tokenizer
from zslencoders.sessions import open_graph

Tower = Callable[[torch.Tensor], torch.Tensor]

_IMAGE_TEXT_TYPES = ("siglip", "clip")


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
    text = _write_text_graph(network, source, target) if kind == "image-text" else None
    width = _write_image_graph(network, vectors_of, image, target, joint=text is not None)
    return Description(kind=kind, model=name, width=width, text=text, image=image)


def _pooled(output: Any, has_pooler: bool) -> torch.Tensor:
    if has_pooler and (pooled := output.get("pooler_output")) is not None:
        return pooled.flatten(1)
    states = output.last_hidden_state
    return states[:, 0] if states.ndim == 3 else states.mean((2, 3))


def _write_image_graph(network: Any, tower: Tower, image: ImageDescription, target: Path, joint: bool) -> int:
    pixels = np.random.default_rng(0).integers(0, 256, (3, *image.size[::-1], 3), np.uint8)
    return _write_graph(export(network, tower, "pixels", pixels[:2], {0: "rows"}), target, "image", pixels[2:], joint)


def _write_text_graph(network: Any, source: Path, target: Path) -> TextDescription:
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

    model = export(network, vectors_of, "input_ids", np.array([tokenizer.encode("a red thing").ids] * 2), axes)
    _write_graph(model, target, "text", np.array([tokenizer.encode("a photo of something green").ids]), joint=True)
    return text.model_copy(update={"reads_windows": False})


def _siglip_tokenizer(source: Path) -> tuple[Tokenizer, int]:
    """`transformers` would pass this file over, and ask for the sentencepiece library."""
    if not (source / TOKENIZER_FILE).exists():
        raise PreparationError(f"the model has no {TOKENIZER_FILE}; copy it from the model that this one was made from")
    tokenizer = Tokenizer.from_file(str(source / TOKENIZER_FILE))
    pad = read_json(source / "tokenizer_config.json").get("pad_token", "</s>")
    return tokenizer, tokenizer.token_to_id(pad if isinstance(pad, str) else pad["content"])


def _write_graph(model: onnx.ModelProto, target: Path, name: str, probe: Any, joint: bool) -> int:
    """Return the width of the graph's vectors. In a joint space of images and texts, they have unit length."""
    vectors = model.graph.output[0].name
    set_output(model.graph, unit_length(Builder(model, "head"), vectors) if joint else vectors)
    save_graph(model, target, name)
    (vector,) = open_graph(target, name).run(None, {model.graph.input[0].name: probe})[0]
    if not np.isfinite(vector).all():
        raise PreparationError(f"the model's safetensors lack weights that its {name} half needs; give a whole model")
    return len(vector)
