"""Writes the graph of a BERT model directly, which most sentence encoders are.

Unlike a traced graph, it runs texts of several lengths at once. Their tokens are packed end to end, so no product with
weights is spent on padding, and are laid out in rows only for attention.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from zslencoders.preparing.graphs import RUNTIME_DOMAIN, Builder, integers, new_model

_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert")


def is_bert(config: Any) -> bool:
    return (
        config.model_type in _FAMILY
        and config.hidden_act == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )


def bert_graph(network: Any) -> onnx.ModelProto:
    """It takes `input_ids`, and `lengths` if the rows are padded. Its output has a vector for each token."""
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "length"]),
        helper.make_tensor_value_info("lengths", TensorProto.INT64, [None]),
    ]
    model = new_model(inputs, [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, None)])
    _Writer(Builder(model, "bert"), network).write()
    return model


class _Writer:
    def __init__(self, builder: Builder, network: Any) -> None:
        self._builder, self._add, self._config = builder, builder.add, network.config
        self._weights = {name: values.numpy() for name, values in network.state_dict().items()}

    def write(self) -> None:
        add = self._add
        self._builder.constant(integers(2**31 - 1), "lengths")  # the default: every row is full
        shape = add("Shape", "input_ids")
        length = add("Gather", shape, np.int64(1))
        lengths = add("Expand", add("Min", "lengths", length), add("Gather", shape, integers(0)))
        places = add("Range", np.int64(0), length, np.int64(1))
        is_token = add("Reshape", add("Less", places, add("Unsqueeze", lengths, integers(1))), integers(-1))
        # For each packed token, its cell in the rows. For each cell, its packed token; padding repeats the last.
        self._cells = add("Reshape", add("NonZero", is_token), integers(-1))
        counted = add("CumSum", add("Cast", is_token, to=TensorProto.INT64), np.int64(0))
        self._tokens = add("Reshape", add("Sub", counted, np.int64(1)), shape)
        self._lengths = add("Cast", lengths, to=TensorProto.INT32)

        ids = add("Gather", add("Reshape", "input_ids", integers(-1)), self._cells)
        values = self._embedded(ids, add("Mod", self._cells, length))
        for layer in range(self._config.num_hidden_layers):
            values = self._layer(values, f"encoder.layer.{layer}")
        add("Gather", values, self._tokens, output="tokens")

    def _embedded(self, ids: str, positions: str) -> str:
        words, places, types = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        first = 0 if self._config.model_type == "bert" else self._config.pad_token_id + 1
        added = self._add(
            "Add", self._add("Gather", words, ids), self._add("Gather", places[first:] + types[0], positions)
        )
        return self._normalised(added, "embeddings.LayerNorm")

    def _layer(self, values: str, name: str) -> str:
        add = self._add
        attended = self._linear(self._attention(values, f"{name}.attention.self"), f"{name}.attention.output.dense")
        values = self._normalised(add("Add", attended, values), f"{name}.attention.output.LayerNorm")
        hidden = add("Gelu", self._linear(values, f"{name}.intermediate.dense"), domain=RUNTIME_DOMAIN)
        added = add("Add", self._linear(hidden, f"{name}.output.dense"), values)
        return self._normalised(added, f"{name}.output.LayerNorm")

    def _attention(self, values: str, name: str) -> str:
        add, parts = self._add, [f"{name}.{part}" for part in ("query", "key", "value")]
        products = [add("MatMul", values, self._weights[f"{part}.weight"].T) for part in parts]
        rows = [add("Gather", product, self._tokens) for product in products]
        bias = np.concatenate([self._weights[f"{part}.bias"] for part in parts])
        heads = self._config.num_attention_heads
        attended = add("MultiHeadAttention", *rows, bias, self._lengths, num_heads=heads, domain=RUNTIME_DOMAIN)
        return add("Gather", add("Reshape", attended, integers(-1, self._config.hidden_size)), self._cells)

    def _linear(self, values: str, name: str) -> str:
        product = self._add("MatMul", values, self._weights[f"{name}.weight"].T)
        return self._add("Add", product, self._weights[f"{name}.bias"])

    def _normalised(self, values: str, name: str) -> str:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._add("LayerNormalization", values, scale, shift, epsilon=self._config.layer_norm_eps)
