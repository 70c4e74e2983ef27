"""The end of a text graph: pooling, and the layers that follow it."""

import numpy as np
from onnx import TensorProto

from zslencoders.errors import PreparationError
from zslencoders.preparing.graphs import Builder, integers
from zslencoders.preparing.text.modules import Layer


def pool(builder: Builder, tokens: str, modes: tuple[str, ...], skipped: int, lengths: str | None) -> str:
    """Pool [rows, length, width], leaving out the first `skipped` tokens, and any past a row's length."""
    add = builder.add
    length = add("Gather", add("Shape", tokens), np.int64(1))
    places = add("Cast", add("Range", np.int64(0), length, np.int64(1)), to=TensorProto.FLOAT)
    places = add("Reshape", add("Add", places, np.float32(1)), integers(1, -1, 1))  # counted from 1
    last = add("Cast", length, to=TensorProto.FLOAT)
    if lengths:
        last = add("Reshape", add("Cast", lengths, to=TensorProto.FLOAT), integers(-1, 1, 1))
    first = add("Min", last, np.float32(skipped + 1))

    def between(low: str, high: str) -> str:
        return add("Not", add("Or", add("Less", places, low), add("Greater", places, high)))

    def pooled(mode: str) -> str:
        counts = between(last if mode == "lasttoken" else first, first if mode == "cls" else last)
        if mode == "max":
            return builder.reduce("ReduceMax", add("Where", counts, tokens, np.float32("-inf")), 1)
        weights = add("Cast", counts, to=TensorProto.FLOAT)
        weights = add("Mul", weights, places) if mode == "weightedmean" else weights
        total = builder.reduce("ReduceSum", weights, 1)
        total = add("Sqrt", total) if mode == "mean_sqrt_len_tokens" else total
        return add("Div", builder.reduce("ReduceSum", add("Mul", tokens, weights), 1), total)

    return add("Concat", *map(pooled, modes), axis=1)


def finish(builder: Builder, vectors: str, layers: tuple[Layer, ...]) -> str:
    for layer in layers:
        if layer.settings.get("module_input_name", "sentence_embedding") != "sentence_embedding":
            raise PreparationError(f"the model's {layer.kind} works on tokens; choose a model with one vector a text")
        if layer.kind == "Dense":
            vectors = _dense(builder, vectors, layer)
        elif layer.kind == "LayerNorm":
            vectors = _layer_norm(builder, vectors, layer)
        elif layer.kind == "Normalize":
            vectors = unit_length(builder, vectors)
        elif layer.kind == "Truncate":
            vectors = builder.add("Slice", vectors, integers(0), integers(layer.settings["width"]), integers(1))
    return vectors


def unit_length(builder: Builder, vectors: str) -> str:
    length = builder.reduce("ReduceL2", vectors, 1, keep=True)
    return builder.add("Div", vectors, builder.add("Max", length, np.float32(1e-12)))


def _dense(builder: Builder, vectors: str, layer: Layer) -> str:
    add, weights = builder.add, _weights(layer)
    result = add("MatMul", vectors, weights["linear.weight"].T)
    if "linear.bias" in weights:
        result = add("Add", result, weights["linear.bias"])
    result = _activated(builder, result, layer.settings.get("activation_function", "torch.nn.Tanh"))
    if layer.settings.get("use_residual"):
        projected = "residual.weight" in weights
        return add("Add", result, add("MatMul", vectors, weights["residual.weight"].T) if projected else vectors)
    return result


def _activated(builder: Builder, values: str, function: str) -> str:
    add, name = builder.add, function.rpartition(".")[2] if function.startswith("torch.") else ""
    if name in ("Identity", "Tanh", "Sigmoid", "ReLU"):
        return add(name.capitalize(), values)
    if name == "SiLU":
        return add("Mul", values, add("Sigmoid", values))
    if name == "GELU":
        share = add("Add", add("Erf", add("Mul", values, np.float32(0.5**0.5))), np.float32(1))
        return add("Mul", add("Mul", values, share), np.float32(0.5))
    raise PreparationError(
        f"the model's Dense module ends in {function[:100]!r}; "
        "choose one with Identity, Tanh, Sigmoid, ReLU, SiLU or GELU"
    )


def _layer_norm(builder: Builder, vectors: str, layer: Layer) -> str:
    add, weights = builder.add, _weights(layer)
    centred = add("Sub", vectors, builder.reduce("ReduceMean", vectors, 1, keep=True))
    variance = builder.reduce("ReduceMean", add("Mul", centred, centred), 1, keep=True)
    scaled = add("Div", centred, add("Sqrt", add("Add", variance, np.float32(1e-5))))
    return add("Add", add("Mul", scaled, weights["norm.weight"]), weights["norm.bias"])


def _weights(layer: Layer) -> dict[str, np.typing.NDArray[np.float32]]:
    from safetensors.numpy import load_file

    if not (path := layer.folder / "model.safetensors").exists():
        raise PreparationError(
            f"the model's {layer.kind} module has no model.safetensors, and pickled weights are never loaded; "
            "save the model again with sentence-transformers, and give that folder"
        )
    return {name: values.astype(np.float32) for name, values in load_file(path).items()}
