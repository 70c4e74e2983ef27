"""Turns a graph's products with weights into 8-bit integer ones.

Each column of weights has its own scale, and so has each token, worked out as it passes. ONNX Runtime's own dynamic
quantising has one scale for a whole batch, which is coarser and makes a row depend on its neighbours.

A few channels of a transformer are far larger than the rest, and would leave those few levels. Given examples, part of
that size moves into the weights, as in SmoothQuant (Xiao et al., 2023, https://arxiv.org/abs/2211.10438).

The examples can also fix the scale of an input for good. That is quicker and a little coarser, and is safe only for
values that have a bound: anything else may grow far past the examples, and be clipped.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from zslencoders.preparing.graphs import RUNTIME_DOMAIN, Builder, drop_unused, save_graph
from zslencoders.running.sessions import open_graph

Floats = NDArray[np.float32]

_FEWEST_WEIGHTS = 4096
_GELU_FLOOR = 0.17  # GELU is never below minus this
_GELU_ZERO = 16  # so it needs few levels below zero
_PRODUCT = "MatMulIntegerToFloat"


class _Tokens(NamedTuple):
    """The values are (integers - zero) x step, times each token's scale if there are any."""

    integers: str
    step: np.float32
    zero: np.uint8
    scales: str | None


def quantise(
    model: onnx.ModelProto,
    examples: Iterable[dict[str, NDArray[Any]]] = (),
    chosen: Callable[[onnx.NodeProto], bool] = lambda node: True,
    *,
    fixed_scales: bool = False,
) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    """Return the graph for CPUs, and its twin for GPUs, which turns the same weights back into float32.

    `examples` are feeds for `model`, which is left as it is. `chosen` may keep some MatMul nodes in float32.
    With `fixed_scales`, the examples fix the scale of each input that has a bound.
    """
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    products = defaultdict(list)  # by the name of the values that they take
    for node in model.graph.node:
        if node.op_type == "MatMul" and is_large_matrix(constants.get(node.input[1])) and chosen(node):
            products[node.input[0]].append(node)
    from_gelu = {node.output[0] for node in model.graph.node if node.op_type in ("Gelu", "FastGelu")}
    bounds = _bounds(model.graph) if fixed_scales else {}
    watched = {name: bounds.get(name, name) for name in products if name not in from_gelu}
    seen = _channel_ranges(model, list(watched.values()), list(examples))
    ranges = {name: seen[source] for name, source in watched.items() if seen}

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
            factors = _smoothing(ranges.get(values), list(matrices.values()), values in bounds)
            smoothed = integer.add("Mul", values, 1 / factors) if values in ranges else values
            if values in bounds:
                tokens = _at_fixed_scale(integer, smoothed, ranges[values] / factors)
            else:
                tokens = _at_own_scales(integer, smoothed, values in from_gelu)
            for output, matrix in matrices.items():
                weights, columns = round_weights(matrix * factors[:, None])
                for builder in (integer, floating):
                    stored = builder.constant(weights, f"{output}/weights")
                _add_integer_product(integer, tokens, stored, columns, output)
                restored = floating.add("Mul", floating.add("Cast", stored, to=TensorProto.FLOAT), columns)
                floating.add("MatMul", values, floating.add("Div", restored, factors[:, None]), output=output)
    _take_in_biases(fast.graph)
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


def _bounds(graph: onnx.GraphProto) -> dict[str, str]:
    """For each tensor that has a bound, the tensor whose range shows it.

    A normalised one shows its own. Attention gives a mean of its values, but may at times give one of them whole.
    """
    bounds = {node.output[0]: node.output[0] for node in graph.node if node.op_type == "LayerNormalization"}
    for node in graph.node:
        if node.op_type == "MultiHeadAttention":
            bounds[node.output[0]] = node.input[2]
        elif node.op_type == "GatherND" and node.input[0] in bounds:
            bounds[node.output[0]] = bounds[node.input[0]]
    return bounds


def _smoothing(ranges: Floats | None, matrices: list[Floats], fixed_scale: bool) -> Floats:
    """What to divide each channel by, and to multiply its weights by."""
    if ranges is None:
        return np.ones(len(matrices[0]), np.float32)
    weight_sizes = np.max([np.abs(matrix).max(1) for matrix in matrices], 0)
    moved = 0.65 if fixed_scale else 0.5  # a fixed scale is coarser, so the weights take more of the burden
    return _floored(np.abs(ranges).max(0)) ** moved / _floored(weight_sizes) ** (1 - moved)


def _at_fixed_scale(builder: Builder, values: str, ranges: Floats) -> _Tokens:
    low, high = min(float(ranges.min()), 0), max(float(ranges.max()), 1e-6)
    step = np.float32((high - low) / 255)
    zero = np.uint8(round(-low / step))
    return _Tokens(builder.add("QuantizeLinear", values, step, zero), step, zero, None)


def _at_own_scales(builder: Builder, values: str, gelu: bool) -> _Tokens:
    if gelu:
        zero, step = np.uint8(_GELU_ZERO), np.float32(1 / (255 - _GELU_ZERO))
        scales = builder.add("Max", builder.reduce("ReduceMax", values, -1, keep=True), _GELU_FLOOR / (zero * step))
    else:
        zero, step = np.uint8(128), np.float32(1 / 127)
        # A token of zeros divides by zero, but whatever it rounds to is then multiplied by zero.
        scales = builder.reduce("ReduceMax", builder.add("Abs", values), -1, keep=True)
    return _Tokens(builder.add("QuantizeLinear", builder.add("Div", values, scales), step, zero), step, zero, scales)


def _add_integer_product(builder: Builder, tokens: _Tokens, weights: str, columns: Floats, output: str) -> None:
    inputs = (tokens.integers, weights, tokens.step, columns, tokens.zero)
    if tokens.scales is None:
        builder.add(_PRODUCT, *inputs, domain=RUNTIME_DOMAIN, output=output)
    else:
        builder.add("Mul", builder.add(_PRODUCT, *inputs, domain=RUNTIME_DOMAIN), tokens.scales, output=output)


def _take_in_biases(graph: onnx.GraphProto) -> None:
    """An integer product can add a bias as it writes its result."""
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    uses = Counter(name for node in graph.node for name in node.input)
    products = {node.output[0]: node for node in graph.node if node.op_type == _PRODUCT and uses[node.output[0]] == 1}
    for place, node in reversed(list(enumerate(graph.node))):
        product = products.get(node.input[0]) if node.op_type == "Add" else None
        if product and shapes.get(node.input[1]) == shapes[product.input[3]]:
            product.input.extend(["", node.input[1]])
            product.output[0] = node.output[0]
            del graph.node[place]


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


def _channel_ranges(
    model: onnx.ModelProto, names: list[str], examples: list[dict[str, NDArray[Any]]]
) -> dict[str, Floats]:
    """The least and the greatest value of each channel of these tensors on the examples, as two rows."""
    if not examples or not names:
        return {}
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    del watched.graph.output[:]
    watched.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    drop_unused(watched.graph)
    ranges: dict[str, Floats] = {}
    with tempfile.TemporaryDirectory() as folder:
        save_graph(watched, Path(folder), "watched")
        session = open_graph(Path(folder), "watched")
        for feeds in examples:
            for name, values in zip(names, session.run(names, feeds), strict=True):
                seen = np.vstack([values.reshape(-1, values.shape[-1]), *ranges.get(name, ())])
                ranges[name] = np.stack([seen.min(0), seen.max(0)])
    return ranges
