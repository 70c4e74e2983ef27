"""Builds and saves ONNX graphs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Value = str | NDArray[Any] | np.generic  # a tensor's name, or a constant

OPSET = 17
RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own operators
_SMALLEST_WEIGHT = 1024  # bytes; shapes and axes must stay inside the graph
_ALIGNMENT = 64


class Builder:
    """Adds nodes to the end of a model's graph."""

    def __init__(self, model: onnx.ModelProto, prefix: str) -> None:
        self.graph = model.graph
        self._prefix, self._count = prefix, 0
        self._opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))

    def add(self, operator: str, *inputs: Value, output: str = "", **attributes: Any) -> str:
        output = output or self._name()
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def split(self, value: str, count: int, axis: int) -> list[str]:
        parts = [self._name() for _ in range(count)]
        self.graph.node.append(helper.make_node("Split", [value], parts, axis=axis))
        return parts

    def constant(self, values: NDArray[Any] | np.generic, name: str = "") -> str:
        name = name or self._name()
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def reduce(self, operator: str, value: str, axis: int, keep: bool = False) -> str:
        """The axes were an attribute before they were an input."""
        if self._opset >= (13 if operator == "ReduceSum" else 18):
            return self.add(operator, value, integers(axis), keepdims=int(keep))
        return self.add(operator, value, axes=[axis], keepdims=int(keep))

    def _name(self) -> str:
        self._count += 1
        return f"{self._prefix}/{self._count}"


def new_model(inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
    return helper.make_model(helper.make_graph([], "encoder", inputs, outputs), opset_imports=opsets, ir_version=8)


def integers(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def drop_unused(graph: onnx.GraphProto) -> None:
    """Remove the nodes and weights on which no output depends."""
    used = {output.name for output in graph.output}
    for place in reversed(range(len(graph.node))):
        if used.isdisjoint(graph.node[place].output):
            del graph.node[place]
        else:
            used.update(_inputs_of(graph.node[place]))
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in used:
            del graph.initializer[place]
    del graph.value_info[:]


def _inputs_of(node: onnx.NodeProto) -> list[str]:
    inner = [name for attribute in node.attribute for child in attribute.g.node for name in _inputs_of(child)]
    return [*node.input, *inner]


def set_output(graph: onnx.GraphProto, value: str) -> None:
    graph.node.append(helper.make_node("Identity", [value], ["vectors"]))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("vectors", TensorProto.FLOAT, ["rows", "width"]))
    drop_unused(graph)


def save_graph(model: onnx.ModelProto, folder: Path, name: str, twin: onnx.ModelProto | None = None) -> None:
    """Write NAME.onnx and NAME.weights, which the runtime maps into memory. This takes the weights out of `model`.

    A twin is written as NAME.float.onnx. Weights of the same name are stored once for both.
    """
    graphs: Sequence[tuple[str, onnx.ModelProto | None]] = ((f"{name}.onnx", model), (f"{name}.float.onnx", twin))
    places: dict[str, dict[str, object]] = {}
    with (folder / f"{name}.weights").open("wb") as weights:
        for file, graph in graphs:
            (folder / file).unlink(missing_ok=True)
            if graph is None:
                continue
            for tensor in graph.graph.initializer:
                if len(data := tensor.raw_data) < _SMALLEST_WEIGHT:
                    continue
                if tensor.name not in places:
                    weights.write(bytes(-weights.tell() % _ALIGNMENT))
                    places[tensor.name] = {"location": f"{name}.weights", "offset": weights.tell(), "length": len(data)}
                    weights.write(data)
                tensor.ClearField("raw_data")
                tensor.data_location = TensorProto.EXTERNAL
                for key, value in places[tensor.name].items():
                    tensor.external_data.add(key=key, value=str(value))
            (folder / file).write_bytes(graph.SerializeToString())
