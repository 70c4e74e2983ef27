"""Reads a static model, such as Model2Vec's, which has one fixed vector for each token."""

import json
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper
from tokenizers import Tokenizer

from zslencoders.description import TOKENIZER_FILE
from zslencoders.preparing.graphs import Builder, new_model
from zslencoders.preparing.sources import read_json


def load_table(folder: Path) -> NDArray[np.float32]:
    """Return a row for each token. Model2Vec may let tokens share a row, each with a weight of its own."""
    from safetensors.numpy import load_file

    tensors = load_file(folder / "model.safetensors")
    table = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"].astype(np.float32)
    table = table[tensors["mapping"]] if "mapping" in tensors else table
    return table * tensors["weights"][:, None].astype(np.float32) if "weights" in tensors else table


def load_bare_tokenizer(folder: Path) -> Tokenizer:
    """Such a model reads no opening or closing token."""
    return Tokenizer.from_str(json.dumps(read_json(folder / TOKENIZER_FILE) | {"post_processor": None}))


def table_graph(table: NDArray[np.float32]) -> onnx.ModelProto:
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "length"])
    model = new_model([ids], [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, None)])
    Builder(model, "static").add("Gather", table, "input_ids", output="tokens")
    return model
