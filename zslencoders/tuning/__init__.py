"""Trains a prepared text encoder further. Only the modules inside this package import torch."""

from typing import TYPE_CHECKING

from zslencoders.choice import DEFAULT_MODELS

if TYPE_CHECKING:
    from zslencoders.description import Description


def why_not_tunable(description: "Description") -> str:
    """The cause and the cure, or nothing if this encoder can be tuned."""
    name = f"the encoder {description.kind}:{description.model}"
    if description.kind != "text" or description.text is None:
        return f"{name} reads images, and only a text encoder can be tuned; leave out +tune"
    if not description.text.packs_rows:  # only the graphs that we write ourselves do
        return (
            f"{name} cannot be tuned, since it is not a BERT, RoBERTa or MPNet model prepared from safetensors; "
            f"use one that is, such as {DEFAULT_MODELS['text']}, or leave out +tune"
        )
    return ""
