"""Prepares a text model."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from zslencoders.choice import DEFAULT_MODELS
from zslencoders.description import TOKENIZER_FILE, Description
from zslencoders.extras import check_extra
from zslencoders.preparing import head
from zslencoders.preparing.graphs import Builder, save_graph, set_output
from zslencoders.preparing.modules import plain_modules, read_modules
from zslencoders.preparing.onnx_copy import find_copy, load_copy
from zslencoders.preparing.vocabulary import write_tokenizer
from zslencoders.sessions import open_graph


def legacy_source(model: str | Path) -> str | Path:
    return "Xenova/all-MiniLM-L6-v2" if model == DEFAULT_MODELS["text"] else model


def write_text_encoder(source: Path, target: Path, name: str, legacy: bool) -> Description:
    modules = plain_modules(source) if legacy else read_modules(source)
    if copy := find_copy(source):
        model, tokenizer = load_copy(copy), Tokenizer.from_file(str(modules.network / TOKENIZER_FILE))
    else:
        check_extra("worker", "converting a model that has no ONNX copy", "torch", "transformers")
        from zslencoders.preparing.export import export, load_network, load_tokenizer

        network, _ = load_network(modules.network)
        tokenizer = load_tokenizer(modules.network).backend_tokenizer
        example = np.full((2, 7), 5)
        model = export(network, lambda ids: network(input_ids=ids)[0], "input_ids", example, {0: "rows", 1: "length"})
    builder = Builder(model, "head")
    pooled = head.pool(builder, model.graph.output[0].name, modules.pooling, 0)
    set_output(model.graph, head.finish(builder, pooled, modules.layers))
    save_graph(model, target, "text")
    text = write_tokenizer(tokenizer, target, modules.window, lower_case=modules.lower_case)
    text = text.model_copy(
        update={
            "reads_windows": not legacy,
            "sample_prefix": modules.sample_prefix,
            "description_prefix": modules.description_prefix,
        }
    )
    width = open_graph(target, "text").run(None, {"input_ids": np.full((1, 3), 5)})[0].shape[1]
    return Description(kind="text", model=name, width=width, text=text)
