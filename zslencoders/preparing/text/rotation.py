"""Mixes the channels that enter each large product, so that quantising them loses less.

A few channels of a vision transformer are tens of times the size of the rest, and which ones depends on the picture.
A Hadamard matrix spreads each evenly over its neighbours, and the weights undo it, as in QuaRot (Ashkboos et al., 2024,
https://arxiv.org/abs/2404.00456). It needs no example pictures.
"""

import numpy as np
import onnx
from onnx import numpy_helper
from scipy.linalg import hadamard

from zslencoders.preparing.graphs import Builder, drop_unused, integers
from zslencoders.preparing.quantise import is_large_matrix

_BLOCK = 32  # channels that are mixed together; the time that it takes grows with this


def rotate(model: onnx.ModelProto) -> None:
    """Change the graph in place. In float32, its results stay the same."""
    graph, builder = model.graph, Builder(model, "rotation")
    constants = {tensor.name: tensor for tensor in graph.initializer}
    turn = hadamard(_BLOCK).astype(np.float32) / np.float32(_BLOCK**0.5)  # its own inverse
    stored_turn, in_blocks = builder.constant(turn), builder.constant(integers(-1, _BLOCK))
    nodes, turned = list(graph.node), {}
    del graph.node[:]
    for node in nodes:
        weights = constants.get(node.input[1]) if node.op_type == "MatMul" else None
        if weights is not None and is_large_matrix(weights) and weights.dims[0] % _BLOCK == 0:
            if (values := node.input[0]) not in turned:
                mixed = builder.add("MatMul", builder.add("Reshape", values, in_blocks), stored_turn)
                turned[values] = builder.add("Reshape", mixed, builder.add("Shape", values))
            matrix = numpy_helper.to_array(weights)
            undoing = (turn @ matrix.reshape(-1, _BLOCK, matrix.shape[1])).reshape(matrix.shape)
            node.input[:] = [turned[values], builder.constant(undoing)]
        graph.node.append(node)
    drop_unused(graph)
