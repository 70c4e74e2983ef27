"""Takes a model's own ONNX copy in place of tracing it."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

from zslencoders.errors import PreparationError
from zslencoders.preparing.graphs import Builder


def find_copy(source: Path) -> Path | None:
    return next((path for path in (source / "onnx/model.onnx", source / "model.onnx") if path.exists()), None)


def load_copy(path: Path) -> onnx.ModelProto:
    """Return a graph that takes `input_ids` alone, and whose first output has a vector for each token."""
    model = onnx.load(path)  # it refuses external data that lies outside the file's folder
    graph, builder = model.graph, Builder(model, "inputs")
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {field.name: field.type.tensor_type.elem_type for field in graph.input if field.name not in weights}
    if inputs.pop("input_ids", None) != TensorProto.INT64 or set(inputs) - {"attention_mask", "token_type_ids"}:
        raise PreparationError(
            "the model's ONNX copy must take int64 input_ids, and at most attention_mask and token_type_ids besides; "
            "export it for feature extraction, or give its safetensors"
        )
    body = list(graph.node)
    del graph.node[:]
    for name, element in inputs.items():
        value = helper.make_tensor("value", element, [1], [int(name == "attention_mask")])
        builder.add("ConstantOfShape", builder.add("Shape", "input_ids"), value=value, output=name)
    graph.node.extend(body)
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "length"]))
    return model


def scales_whole_batches(model: onnx.ModelProto) -> bool:
    """Whether a copy was already quantised, with one scale for all the rows that it is given."""
    return any(node.op_type.startswith("DynamicQuantize") for node in model.graph.node)
