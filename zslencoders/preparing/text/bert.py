"""Writes the graph of a BERT or MPNet model directly, which most sentence encoders are.

Unlike a traced graph, it runs texts of several lengths at once. Their tokens are packed end to end, so no product with
weights is spent on padding, and are laid out in rows only for attention.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from zslencoders.preparing.graphs import RUNTIME_DOMAIN, Builder, integers, new_model

_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert", "mpnet")
# What BERT calls the parts that MPNet names otherwise.
_BERT_NAMES = {
    "attn.q.": "self.query.",
    "attn.k.": "self.key.",
    "attn.v.": "self.value.",
    "attn.o.": "output.dense.",
    "attention.LayerNorm": "attention.output.LayerNorm",
}


def is_bert(config: Any) -> bool:
    return (
        config.model_type in _FAMILY
        and config.hidden_act == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )


def bert_graph(network: Any) -> onnx.ModelProto:
    """Its `input_ids` may be padded with -1. It gives a vector for each token, and names its `lengths` for the head."""
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "length"])
    model = new_model([ids], [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, None)])
    _Writer(Builder(model, "bert"), network).write()
    return model


class _Writer:
    """Each node costs a lone text a few microseconds, so there are as few as may be."""

    def __init__(self, builder: Builder, network: Any) -> None:
        self._builder, self._add, self._config = builder, builder.add, network.config
        self._weights = {_bert_name(name): values.numpy() for name, values in network.state_dict().items()}
        self._network = network

    def write(self) -> None:
        add = self._add
        is_token = add("Cast", add("Greater", "input_ids", np.int64(-1)), to=TensorProto.INT32)
        add("ReduceSum", is_token, integers(1), keepdims=0, output="lengths")
        # For each packed token, its row and position. For each cell of the rows, its packed token, or the one before.
        self._cells = add("Transpose", add("NonZero", is_token))
        counted = add("CumSum", add("Reshape", is_token, integers(-1)), np.int64(0))
        self._tokens = add("Reshape", add("Sub", counted, np.int32(1)), add("Shape", "input_ids"))

        ids, positions = add("GatherND", "input_ids", self._cells), add("Gather", self._cells, np.int64(1), axis=1)
        values = self._embedded(ids, positions)
        self._biases = [self._distance_bias()] if self._config.model_type == "mpnet" else []
        for layer in range(self._config.num_hidden_layers):
            values = self._layer(values, f"encoder.layer.{layer}")
        add("Gather", values, self._tokens, output="tokens")

    def _embedded(self, ids: str, positions: str) -> str:
        words, places = (self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position"))
        types = self._weights.get("embeddings.token_type_embeddings.weight", [np.float32(0)])
        first = 0 if self._config.model_type == "bert" else self._config.pad_token_id + 1
        added = self._add(
            "Add", self._add("Gather", words, ids), self._add("Gather", places[first:] + types[0], positions)
        )
        return self._normalised(added, "embeddings.LayerNorm")

    def _distance_bias(self) -> str:
        """MPNet adds to each head's attention a value for how far, and which way, one token lies from the other."""
        import torch

        add, farthest = self._add, self._config.max_position_embeddings
        buckets = self._network.encoder.relative_position_bucket(torch.arange(-farthest, farthest + 1))
        table = self._weights["encoder.relative_attention_bias.weight"][buckets.numpy()].T
        places = add("Range", np.int64(0), add("Gather", add("Shape", "input_ids"), np.int64(1)), np.int64(1))
        distances = add("Sub", add("Add", places, np.int64(farthest)), add("Reshape", places, integers(-1, 1)))
        return add("Gather", table[None], distances, axis=2)

    def _layer(self, values: str, name: str) -> str:
        add = self._add
        attended = self._linear(self._attention(values, f"{name}.attention.self"), f"{name}.attention.output.dense")
        values = self._normalised(add("Add", attended, values), f"{name}.attention.output.LayerNorm")
        hidden = add("Gelu", self._linear(values, f"{name}.intermediate.dense"), domain=RUNTIME_DOMAIN)
        added = add("Add", self._linear(hidden, f"{name}.output.dense"), values)
        return self._normalised(added, f"{name}.output.LayerNorm")

    def _attention(self, values: str, name: str) -> str:
        add, heads = self._add, self._config.num_attention_heads
        joined = self._linear(values, *(f"{name}.{part}" for part in ("query", "key", "value")))
        parts = self._builder.split(add("Gather", joined, self._tokens), 3, axis=2)
        attended = add(
            "MultiHeadAttention", *parts, "", "lengths", *self._biases, num_heads=heads, domain=RUNTIME_DOMAIN
        )
        return add("GatherND", attended, self._cells)

    def _linear(self, values: str, *names: str) -> str:
        """The outputs of these layers, side by side."""
        weights, bias = (
            np.concatenate([self._weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")
        )
        return self._add("Add", self._add("MatMul", values, weights.T), bias)

    def _normalised(self, values: str, name: str) -> str:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._add("LayerNormalization", values, scale, shift, epsilon=self._config.layer_norm_eps)


def _bert_name(name: str) -> str:
    for theirs, berts in _BERT_NAMES.items():
        name = name.replace(theirs, berts)
    return name
