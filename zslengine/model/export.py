"""Builds a model's ONNX graphs: the exported file, and the private graph that the server runs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, assert_never

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from zslengine.arrays import SMALLEST_NORM, Arrays, Mask
from zslengine.model.classes import Scope
from zslengine.model.core import GZSL_HEAD
from zslengine.model.layers import Concat, Dense, LeakyRelu, Rescale, SignedRoot, TrunkLayer, UnitLength
from zslengine.model.model import Model

# Any ONNX Runtime since 1.13 reads these versions.
_OPSET = 17
_IR_VERSION = 8
_Values = list[onnx.ValueInfoProto]


@dataclass
class _Graph:
    feeds_records: bool = False  # whether the classes' records are inputs instead of weights
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    weights: Arrays = field(default_factory=dict)
    feeds: Arrays = field(default_factory=dict)

    def weight(self, values: ArrayLike, kind: type = np.float32) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights[name] = np.ascontiguousarray(values, kind)
        return name

    def apply(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"step_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output


@dataclass(frozen=True)
class ServedGraph:
    """Its inputs are `features`, `mask` (0 or -inf for each class) and `offset`. Its weights are kept apart.

    Its outputs are `logits`, which still rank the classes whose probabilities underflow, `probabilities` and, if it
    was built for rejection, `familiarity`. `feeds` are further inputs, the same for every run.
    """

    definition: bytes
    weights: Arrays
    feeds: Arrays


def to_onnx(
    model: Model,
    scope: Scope = "all",
    metadata: Mapping[str, str] | None = None,
    *,
    unseen_bias: float = 0.0,
    false_reject_rate: float = 0.0,
) -> bytes:
    """Make a self-contained file that maps raw `features` to `probabilities` over `model.class_names(scope)`."""
    chosen = model.classes.in_scope(scope)
    graph, outputs = _Graph(), [_floats("probabilities", "rows", int(chosen.sum()))]
    rows = _build(graph, model, model.head_for(chosen), chosen, graph.weight([model.offset(unseen_bias)]), mask="")
    if false_reject_rate:
        threshold = graph.weight([model.rejector.threshold(false_reject_rate, model.classes.seen[chosen])])
        graph.apply("Less", _add_familiarity(graph, model, rows, chosen, mask=""), threshold, output="rejected")
        outputs.append(helper.make_tensor_value_info("rejected", TensorProto.BOOL, ["rows"]))
    tensors = [numpy_helper.from_array(values, name) for name, values in graph.weights.items()]
    proto = _assemble(graph, model, [], outputs, tensors)
    class_names = json.dumps(model.class_names(scope), ensure_ascii=False)
    helper.set_model_props(proto, {**(metadata or {}), "class_names": class_names})
    return bytes(proto.SerializeToString())


def served_graph(model: Model, head: int, rejecting: bool = False, feeds_records: bool = False) -> ServedGraph:
    count = len(model.classes.names)
    graph, everything = _Graph(feeds_records), np.ones(count, bool)
    rows = _build(graph, model, head, everything, "offset", mask="mask")
    outputs = [_floats("logits", "rows", count), _floats("probabilities", "rows", count)]
    if rejecting:
        outputs.append(_floats(_add_familiarity(graph, model, rows, everything, mask="mask"), "rows"))
    tensors = [_placeholder(name, values) for name, values in graph.weights.items()]
    fed = [_floats(name, *values.shape) for name, values in graph.feeds.items()]
    proto = _assemble(graph, model, [_floats("mask", count), _floats("offset", 1), *fed], outputs, tensors)
    return ServedGraph(proto.SerializeToString(), graph.weights, graph.feeds)


def _build(graph: _Graph, model: Model, head: int, chosen: Mask, offset: str, mask: str) -> str:
    """Add the nodes from `features` to `probabilities`. Return the name of the trunk's output."""
    rows = _add_layers(graph, model.core.trunk, "features")
    gated = model.is_gated(chosen) and model.core.heads[head] == GZSL_HEAD
    scored = chosen | gated  # a gate weighs all seen classes against all unseen ones, whatever the scope
    scores = _add_scores(graph, model, rows, head, scored)
    if gated:
        scores = _add_gate(graph, model, scores)
        if not chosen.all():
            scores = graph.apply("Gather", scores, graph.weight(np.flatnonzero(chosen), np.int64), axis=1)
    shift = graph.apply("Mul", graph.weight(~model.classes.seen[chosen]), offset)
    if mask:
        # The mask comes before the softmax, because afterwards all probabilities in scope may have underflowed to zero.
        shift = graph.apply("Add", shift, mask)
    graph.apply("Softmax", graph.apply("Add", scores, shift, output="logits"), axis=1, output="probabilities")
    return rows


def _add_scores(graph: _Graph, model: Model, rows: str, head: int, scored: Mask) -> str:
    """Add a head's scores divided by the temperature. They are added once, however many outputs need them."""
    name = f"scores_{head}_{scored.sum()}"
    if any(name in node.output for node in graph.nodes):
        return name
    records, sharpness = model.classes.records, 1 / model.core.calibration.temperature
    if not graph.feeds_records:
        weights, biases = graph.weight(records[scored, head, :-1]), graph.weight(records[scored, head, -1])
        return graph.apply("Gemm", rows, weights, biases, alpha=sharpness, beta=sharpness, transB=1, output=name)
    # The rows get a column of ones to multiply the biases, so that the records need no slicing or copying.
    graph.feeds[f"records_{head}"] = np.ascontiguousarray(records[:, head], np.float32)
    pads, one = graph.apply("Constant", value_ints=[0, 0, 0, 1]), graph.apply("Constant", value_float=1.0)
    products = graph.apply("Gemm", graph.apply("Pad", rows, pads, one), f"records_{head}", transB=1)
    # With Gemm's alpha instead, a single row would miss the runtime's fast kernel and take five times as long.
    return graph.apply("Mul", products, graph.weight([sharpness]), output=name)


def _add_familiarity(graph: _Graph, model: Model, rows: str, chosen: Mask, mask: str) -> str:
    rejector, temperature = model.rejector, graph.weight([model.core.calibration.temperature])
    scores = graph.apply("Mul", _add_scores(graph, model, rows, model.core.heads.index(GZSL_HEAD), chosen), temperature)
    shift = graph.weight(rejector.unseen_shift * ~model.classes.seen[chosen])
    shift = graph.apply("Add", shift, mask) if mask else shift
    return graph.apply("ReduceMax", graph.apply("Add", scores, shift), axes=[1], keepdims=0, output="familiarity")


def _add_gate(graph: _Graph, model: Model, scores: str) -> str:
    """Shift each row's unseen scores, so that the odds of unseen against seen classes are the gate's."""
    seen = model.classes.seen
    seen_total, unseen_total = (
        graph.apply("ReduceLogSumExp", graph.apply("Add", scores, graph.weight(np.where(side, 0, -1e30))), axes=[1])
        for side in (seen, ~seen)
    )
    shift = graph.apply(
        "Add", _add_layers(graph, model.core.gate, "features"), graph.apply("Sub", seen_total, unseen_total)
    )
    return graph.apply("Add", scores, graph.apply("Mul", shift, graph.weight(~seen)))


def _add_layers(graph: _Graph, layers: Sequence[TrunkLayer], rows: str) -> str:
    for layer in layers:
        rows = _add_layer(graph, layer, rows)
    return rows


def _add_layer(graph: _Graph, layer: TrunkLayer, rows: str) -> str:
    match layer:
        case UnitLength():
            norms = graph.apply("ReduceL2", rows, axes=[1], keepdims=1)
            return graph.apply("Div", rows, graph.apply("Max", norms, graph.weight([SMALLEST_NORM])))
        case SignedRoot():
            return graph.apply("Mul", graph.apply("Sign", rows), graph.apply("Sqrt", graph.apply("Abs", rows)))
        case Rescale(shift, scale):
            rows = graph.apply("Sub", rows, graph.weight(shift))
            return rows if (scale == 1).all() else graph.apply("Mul", rows, graph.weight(scale))
        case Dense(weight, bias):
            return graph.apply("Gemm", rows, graph.weight(weight), graph.weight(bias), transB=1)
        case LeakyRelu(slope):
            return graph.apply("LeakyRelu", rows, alpha=float(slope))
        case Concat(left, right):
            return graph.apply("Concat", _add_layers(graph, left, rows), _add_layers(graph, right, rows), axis=1)
        case _:
            assert_never(layer)


def _assemble(
    graph: _Graph, model: Model, inputs: _Values, outputs: _Values, tensors: list[TensorProto]
) -> onnx.ModelProto:
    features = _floats("features", "rows", model.core.feature_width)
    return helper.make_model(
        helper.make_graph(graph.nodes, "zero_shot_classifier", [features, *inputs], outputs, tensors),
        producer_name="zslengine",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


def _floats(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _placeholder(name: str, values: NDArray[Any]) -> TensorProto:
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=values.shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="memory")
    return tensor
