"""The ONNX operators of the text graphs that we write ourselves, in torch, so that gradients can pass through them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

_TYPES = {TensorProto.FLOAT: torch.float32, TensorProto.INT32: torch.int32}


def _gather(values: Tensor, places: Tensor, axis: int = 0) -> Tensor:
    shape = (*values.shape[:axis], *places.shape, *values.shape[axis + 1 :])
    return values.index_select(axis, places.flatten()).reshape(shape)


def _gather_cells(values: Tensor, cells: Tensor) -> Tensor:
    return values.flatten(0, 1).index_select(0, cells[:, 0] * values.shape[1] + cells[:, 1])


def _attention(
    query: Tensor, key: Tensor, value: Tensor, _: None, lengths: Tensor, bias: Tensor | None = None, *, num_heads: int
) -> Tensor:
    is_padding = torch.arange(query.shape[1], device=query.device) >= lengths[:, None, None, None]
    mask = torch.where(is_padding, -torch.inf, 0.0 if bias is None else bias)
    query, key, value = (part.unflatten(2, (num_heads, -1)).transpose(1, 2) for part in (query, key, value))
    # For short texts on a CPU, this is several times as fast as torch's fused attention.
    shares = torch.softmax(query @ key.mT / query.shape[-1] ** 0.5 + mask, dim=-1)
    return (shares @ value).transpose(1, 2).flatten(2)


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduced(values: Tensor, axes: Sequence[int], keepdims: int) -> Tensor:
        return reduce(values, dim=int(axes[0]), keepdim=bool(keepdims))

    return reduced


# After its first input, each of these takes only axes, bounds or a shape, and reads them as Python numbers.
ONE_OPERAND = ("CumSum", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceSum", "Reshape", "Slice")
# Each takes a node's inputs in order, and its attributes by name.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Cast": lambda values, to: values.to(_TYPES[to]),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "CumSum": lambda values, axis: values.cumsum(int(axis)),
    "Div": torch.div,
    "Erf": torch.erf,
    "Gather": _gather,
    "GatherND": _gather_cells,
    "Gelu": functional.gelu,
    "Greater": torch.gt,
    "Identity": lambda values: values,
    "LayerNormalization": lambda values, scale, shift, epsilon: functional.layer_norm(
        values, scale.shape, scale, shift, epsilon
    ),
    "Less": torch.lt,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Mul": torch.mul,
    "MultiHeadAttention": _attention,
    "NonZero": lambda values: values.nonzero().T,
    "Not": torch.logical_not,
    "Or": torch.logical_or,
    "Range": lambda start, end, step: torch.arange(int(start), int(end), int(step)),
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Relu": torch.relu,
    "Reshape": lambda values, shape: values.reshape(shape.tolist()),
    "Shape": lambda values: torch.tensor(values.shape),
    "Sigmoid": torch.sigmoid,
    "Slice": lambda values, start, end, axis: values.movedim(int(axis), 0)[int(start) : int(end)].movedim(0, int(axis)),
    "Split": lambda values, axis: values.chunk(3, axis),  # into query, key and value
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "Transpose": lambda values: values.T,
    "Where": torch.where,
}
