"""A prepared text encoder as a network that can be trained. It runs the encoder's own graph, node by node."""

import shutil
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from zslencoders.description import TOKENIZER_FILE, Description
from zslencoders.preparing.graphs import drop_unused
from zslencoders.preparing.text import probes
from zslencoders.preparing.text.writing import example_ids, probe_ids, save_checked
from zslencoders.running.text import runs_of
from zslencoders.running.tokens import TextReader, load_tokenizer
from zslencoders.tuning.operators import ONE_OPERAND, OPERATORS

Ids = list[int]

_TOKENS_A_RUN, _MOST_PADDING = 1500, 600
_GPU_FACTOR = 8  # a GPU has the memory for longer runs, and idles in short ones
_INDEX_TYPES = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
_RESTORING = "float/"  # the nodes of a quantised graph's twin that turn its integers back into float32


class Network:
    """`weights` are those of the layers. The tables of words and positions, and the pooling, stay as they are."""

    def __init__(self, folder: Path, device: str) -> None:
        self._folder, self.device = folder, torch.device(device)
        self._description, self._tokenizer = Description.read(folder), load_tokenizer(folder)
        text = self._description.text
        assert text is not None
        self.samples = TextReader(self._tokenizer, text, text.sample_prefix)
        self.descriptions = TextReader(self._tokenizer, text, text.description_prefix)
        self._model = _float_graph(folder)
        graph = self._model.graph
        self._values = {
            tensor.name: _tensor(tensor).to("cpu" if tensor.data_type in _INDEX_TYPES else device)
            for tensor in graph.initializer
        }
        self.weights = {name: self._values[name].requires_grad_() for name in _layer_weights(graph)}
        self._nodes = [
            (OPERATORS[node.op_type], list(node.input), _operands(node), _attributes(node), list(node.output))
            for node in graph.node
        ]

    def __call__(self, texts: Sequence[Ids], exact: bool = False) -> Tensor:
        """Return a vector for each text."""
        rows, vectors = zip(*self.in_runs(texts, exact), strict=True)
        return torch.cat(vectors)[np.argsort(np.concatenate(rows))]

    def in_runs(self, texts: Sequence[Ids], exact: bool = False) -> Iterator[tuple[list[int], Tensor]]:
        """Yield the positions and vectors of texts of like length. Unless `exact`, products may be in 16 bits."""
        factor, in_16_bits = 1 if self.device.type == "cpu" else _GPU_FACTOR, not exact and _has_bfloat16(self.device)
        for rows in runs_of(list(map(len, texts)), factor * _TOKENS_A_RUN, factor * _MOST_PADDING):
            with torch.autocast(self.device.type, torch.bfloat16, enabled=in_16_bits):
                vectors = self._run([texts[row] for row in rows])
            yield rows, vectors.float()

    @torch.no_grad()
    def save(self, target: Path, examples: Sequence[Ids]) -> None:
        """Write a prepared encoder into an empty folder. Quantising learns from `examples`, and is checked on some."""
        for tensor in self._model.graph.initializer:
            if tensor.name in self.weights:
                tensor.raw_data = self.weights[tensor.name].numpy(force=True).tobytes()
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        checks = [*probe_ids(self.samples, probes.CHECKS), *examples[::2]]
        known = [*example_ids(self.samples, self._tokenizer), *examples[1::2]]
        assert self._description.text is not None
        shutil.copyfile(self._folder / TOKENIZER_FILE, target / TOKENIZER_FILE)
        save_checked(model, target, self._description.text, checks, self(checks, exact=True).numpy(force=True), known)
        self._description.model_copy(update={"tuned": True}).write(target)

    def _run(self, texts: Sequence[Ids]) -> Tensor:
        """Shapes and indexes are worked out on the host, which so never has to wait for a GPU to learn one."""
        padded = [ids + [-1] * (len(texts[-1]) - len(ids)) for ids in texts]
        values = self._values | {"input_ids": torch.tensor(padded)}
        on_device = cache(lambda name: values[name].to(self.device))
        for operator, inputs, operands, attributes, outputs in self._nodes:
            moved = operands if any(values[name].is_cuda for name in operands) else ()
            arguments: list[Any] = [on_device(name) if name in moved else values.get(name) for name in inputs]
            if operator is torch.add and inputs[1] in self.weights:  # a bias would widen its product to 32 bits
                arguments[1] = arguments[1].to(arguments[0].dtype)
            result = operator(*arguments, **attributes)
            values.update(zip(outputs, result if len(outputs) > 1 else [result], strict=True))
        return values["vectors"]


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies 16-bit numbers itself. That is over twice as fast, and emulating it is slow."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu._is_avx512_bf16_supported())


def _float_graph(folder: Path) -> onnx.ModelProto:
    """Restore any quantised weights once, and keep the results as the graph's weights."""
    twin = folder / "text.float.onnx"
    model = onnx.load(twin if twin.exists() else folder / "text.onnx")
    graph, restored = model.graph, dict[str, Tensor]()
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.output[0].startswith(_RESTORING)]:
        inputs = [restored.pop(name) if name in restored else _tensor(stored[name]) for name in node.input]
        restored[node.output[0]] = OPERATORS[node.op_type](*inputs, **_attributes(node))
        graph.node.remove(node)
    graph.initializer.extend(numpy_helper.from_array(values.numpy(), name) for name, values in restored.items())
    drop_unused(graph)
    return model


def _layer_weights(graph: onnx.GraphProto) -> Iterator[str]:
    floats = {tensor.name for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    for node in graph.node:
        if node.op_type in ("MatMul", "Add", "LayerNormalization") and node.output[0].startswith("bert/"):
            yield from (name for name in node.input if name in floats)


def _operands(node: onnx.NodeProto) -> list[str]:
    return [name for name in node.input[: 1 if node.op_type in ONE_OPERAND else None] if name]


def _tensor(stored: onnx.TensorProto) -> Tensor:
    return torch.tensor(numpy_helper.to_array(stored))


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
