"""Turns a graph's products with weights into 8-bit integer ones.

Each column of weights has its own scale, and so has each token, worked out as it passes. ONNX Runtime's own dynamic
quantising has one scale for a whole batch, which is coarser and makes a row depend on its neighbours.

A few channels of a transformer are far larger than the rest, and would leave those few levels. Given examples, part of
that size moves into the weights, as in SmoothQuant (Xiao et al., 2023, https://arxiv.org/abs/2211.10438).
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from zslencoders.preparing.graphs import RUNTIME_DOMAIN, Builder, drop_unused, save_graph
from zslencoders.sessions import open_graph

Floats = NDArray[np.float32]

_FEWEST_WEIGHTS = 4096
_GELU_FLOOR = 0.17  # GELU is never below minus this
_GELU_ZERO = 16  # so it needs few levels below zero


def quantise(
    model: onnx.ModelProto,
    examples: Iterable[dict[str, NDArray[Any]]] = (),
    chosen: Callable[[onnx.NodeProto], bool] = lambda node: True,
) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    """Return the graph for CPUs, and its twin for GPUs, which turns the same weights back into float32.

    `examples` are feeds for `model`, which is left as it is. `chosen` may keep some MatMul nodes in float32.
    """
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    products = defaultdict(list)  # by the name of the values that they take
    for node in model.graph.node:
        if node.op_type == "MatMul" and is_large_matrix(constants.get(node.input[1])) and chosen(node):
            products[node.input[0]].append(node)
    from_gelu = {node.output[0] for node in model.graph.node if node.op_type in ("Gelu", "FastGelu")}
    sizes = _channel_sizes(model, [name for name in products if name not in from_gelu], list(examples))

    replaced = {node.output[0] for nodes in products.values() for node in nodes}
    kept = {name for node in model.graph.node if replaced.isdisjoint(node.output) for name in node.input}
    dropped = {node.input[1] for nodes in products.values() for node in nodes} - kept
    fast, twin = _without_nodes(model, dropped), _without_nodes(model, dropped)
    integer, floating = Builder(fast, "integer"), Builder(twin, "float")
    for node in model.graph.node:
        if replaced.isdisjoint(node.output):
            fast.graph.node.append(node)
            twin.graph.node.append(node)
        elif siblings := products.pop(values := node.input[0], None):
            matrices = {node.output[0]: numpy_helper.to_array(constants[node.input[1]]) for node in siblings}
            _add_products(integer, floating, values, matrices, sizes.get(values), values in from_gelu)
    return fast, twin


def round_weights(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return integers, and a scale for each column.

    A processor without VNNI adds the products of two neighbouring rows in 16 bits, and clips. No such pair of weights
    adds up to more than 128 here, so that 255 times it still fits, and every processor gives the same sums.
    """
    pairs = matrix[0:-1:2] + matrix[1::2]
    scales = np.maximum(np.abs(matrix).max(0), np.abs(pairs).max(0)) / 127
    scales[scales == 0] = 1
    return np.rint(matrix / scales).astype(np.int8), scales


def _add_products(
    integer: Builder, floating: Builder, values: str, matrices: dict[str, Floats], sizes: Floats | None, gelu: bool
) -> None:
    """Add the products of `values` with each matrix to both graphs. A matrix's key names its product."""
    smoothed, factors = values, np.ones(len(next(iter(matrices.values()))), np.float32)
    if sizes is not None:
        weight_sizes = np.max([np.abs(matrix).max(1) for matrix in matrices.values()], 0)
        factors = np.sqrt(_floored(sizes) / _floored(weight_sizes))
        smoothed = integer.add("Mul", values, 1 / factors)
    if gelu:
        zero, step = np.uint8(_GELU_ZERO), np.float32(1 / (255 - _GELU_ZERO))
        scales = integer.add("Max", integer.reduce("ReduceMax", values, -1, keep=True), _GELU_FLOOR / (zero * step))
    else:
        zero, step = np.uint8(128), np.float32(1 / 127)
        # A token of zeros divides by zero, but whatever it rounds to is then multiplied by zero.
        scales = integer.reduce("ReduceMax", integer.add("Abs", smoothed), -1, keep=True)
    tokens = integer.add("QuantizeLinear", integer.add("Div", smoothed, scales), step, zero)
    for output, matrix in matrices.items():
        weights, columns = round_weights(matrix * factors[:, None])
        for builder in (integer, floating):
            stored = builder.constant(weights, f"{output}/weights")
        product = integer.add("MatMulIntegerToFloat", tokens, stored, step, columns, zero, domain=RUNTIME_DOMAIN)
        integer.add("Mul", product, scales, output=output)
        restored = floating.add("Mul", floating.add("Cast", stored, to=TensorProto.FLOAT), columns)
        floating.add("MatMul", values, floating.add("Div", restored, factors[:, None]), output=output)


def _floored(sizes: Floats) -> Floats:
    """A channel that was quiet in the examples may not be so in other input."""
    return np.maximum(sizes, max(np.median(sizes) / 2, np.float32(1e-6)))


def is_large_matrix(tensor: TensorProto | None) -> bool:
    if tensor is None or tensor.data_type != TensorProto.FLOAT or len(tensor.dims) != 2:
        return False
    return tensor.dims[0] * tensor.dims[1] >= _FEWEST_WEIGHTS and tensor.dims[0] > 1


def _without_nodes(model: onnx.ModelProto, dropped: set[str]) -> onnx.ModelProto:
    weights = (tensor for tensor in model.graph.initializer if tensor.name not in dropped)
    graph = helper.make_graph([], model.graph.name, model.graph.input, model.graph.output)
    graph.initializer.extend(weights)
    opsets = {RUNTIME_DOMAIN: 1} | {entry.domain: entry.version for entry in model.opset_import}
    empty = onnx.ModelProto(ir_version=model.ir_version, functions=model.functions, graph=graph)
    empty.opset_import.extend(helper.make_opsetid(*entry) for entry in opsets.items())
    return empty


def _channel_sizes(
    model: onnx.ModelProto, names: list[str], examples: list[dict[str, NDArray[Any]]]
) -> dict[str, Floats]:
    """The largest size that each channel of these tensors reaches on the examples."""
    if not examples or not names:
        return {}
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    del watched.graph.output[:]
    watched.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    drop_unused(watched.graph)
    sizes: dict[str, Floats] = {}
    with tempfile.TemporaryDirectory() as folder:
        save_graph(watched, Path(folder), "watched")
        session = open_graph(Path(folder), "watched")
        for feeds in examples:
            for name, values in zip(names, session.run(names, feeds), strict=True):
                sizes[name] = np.maximum(sizes.get(name, 0), np.abs(values).reshape(-1, values.shape[-1]).max(0))
    return sizes
