"""Prepares a text model, and checks the result against the model itself."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper
from tokenizers import Tokenizer

from zslapi.limits import MOST_TOKENS_A_TEXT
from zslencoders.choice import DEFAULT_MODELS
from zslencoders.description import TOKENIZER_FILE, Description, TextDescription
from zslencoders.errors import PreparationError
from zslencoders.extras import check_extra
from zslencoders.preparing.graphs import Builder, new_model, save_graph, set_output
from zslencoders.preparing.quantise import quantise
from zslencoders.preparing.text import head, probes, static
from zslencoders.preparing.text.bert import bert_graph, is_bert
from zslencoders.preparing.text.modules import Modules, plain_modules, read_modules
from zslencoders.preparing.text.onnx_copy import find_copy, load_copy, scales_whole_batches
from zslencoders.preparing.text.vocabulary import write_tokenizer
from zslencoders.running.sessions import open_session
from zslencoders.running.text import TextEncoder
from zslencoders.running.tokens import TextReader, load_tokenizer

Floats = NDArray[np.float32]

_QUANTISED_LIKENESS = 0.995  # the mean over the probes, below which the weights stay in float32
_FIXED_SCALES_MARGIN = 0.002  # they gain little speed, so they may cost less
_EXACT_LIKENESS = 0.9999
_LONGEST_PROBE = 512


class _Network(NamedTuple):
    graph: onnx.ModelProto  # from `input_ids` to a vector for each token
    tokenizer: Tokenizer
    original: Callable[[NDArray[np.int64]], Floats]  # the same function, as the model's own library runs it
    packs_rows: bool = False


def legacy_source(model: str | Path) -> str | Path:
    return "Xenova/all-MiniLM-L6-v2" if model == DEFAULT_MODELS["text"] else model


def write_text_encoder(source: Path, target: Path, name: str, legacy: bool) -> Description:
    modules = plain_modules(source) if legacy else read_modules(source)
    model, tokenizer, original, packs_rows = _load(source, modules)
    window = min(modules.window, MOST_TOKENS_A_TEXT)
    text = write_tokenizer(tokenizer, target, window, lower_case=modules.lower_case).model_copy(
        update={
            "reads_windows": not legacy,
            "packs_rows": packs_rows,
            "runs_alone": scales_whole_batches(model),
            "sample_prefix": modules.sample_prefix,
            "description_prefix": modules.description_prefix,
        }
    )
    tokenizer = load_tokenizer(target)
    reader = TextReader(tokenizer, text, text.sample_prefix)
    if min(reader.room, TextReader(tokenizer, text, text.description_prefix).room) < 1:
        raise PreparationError(f"the model reads {window} tokens, which leaves none for a text; raise max_seq_length")
    skipped = _unpooled_tokens(modules, tokenizer)
    checks = probe_ids(reader, probes.CHECKS)
    checks.append(np.resize(checks[-1], min(window, _LONGEST_PROBE)).tolist())
    expected = _finished([original(np.array([ids], np.int64)) for ids in checks], modules, skipped)
    del original  # the network may take gigabytes
    _add_head(model, modules, skipped, "lengths" if packs_rows else None)

    quantises = not (legacy or text.runs_alone or modules.is_static)
    save_checked(model, target, text, checks, expected, example_ids(reader, tokenizer) if quantises else [])
    return Description(kind="text", model=name, width=expected.shape[1], text=text)


def save_checked(
    model: onnx.ModelProto,
    target: Path,
    text: TextDescription,
    checks: list[list[int]],
    expected: Floats,
    examples: list[list[int]],
) -> None:
    """Save the quickest form of the graph that gives what is expected for `checks`. Quantising needs `examples`."""

    def likeness() -> float:
        return _likeness(TextEncoder(target, text, expected.shape[1], "cpu", 1).run(checks), expected)

    for fixed_scales in (True, False) if examples else ():  # the quicker first
        _save_quantised(model, examples, target, fixed_scales)
        if likeness() >= _QUANTISED_LIKENESS + (_FIXED_SCALES_MARGIN if fixed_scales else 0):
            return
    save_graph(model, target, "text")
    if not likeness() >= _EXACT_LIKENESS:  # nor NaN
        raise PreparationError(
            "the model gives other vectors once it is converted; give a folder with its ONNX copy, or choose another"
        )


def example_ids(reader: TextReader, tokenizer: Tokenizer) -> list[list[int]]:
    return probe_ids(reader, probes.EXAMPLES) + _random_ids(reader, tokenizer.get_vocab_size())


def _load(source: Path, modules: Modules) -> _Network:
    if modules.is_static:
        table = static.load_table(modules.network)
        return _Network(static.table_graph(table), static.load_bare_tokenizer(modules.network), lambda ids: table[ids])
    return _from_copy(copy, modules) if (copy := find_copy(source)) else _from_safetensors(modules)


def _from_copy(copy: Path, modules: Modules) -> _Network:
    if not (vocabulary := modules.network / TOKENIZER_FILE).exists():
        raise PreparationError(f"the model has an ONNX copy but no {TOKENIZER_FILE}; add that file")
    graph = load_copy(copy)
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # it opens sooner
    session = open_session(copy, options, "cpu")

    def original(ids: NDArray[np.int64]) -> Floats:
        values = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {field.name: values[field.name] for field in session.get_inputs()})[0]

    return _Network(graph, Tokenizer.from_file(str(vocabulary)), original)


def _from_safetensors(modules: Modules) -> _Network:
    check_extra("worker", "converting a text model", "torch", "transformers")
    from zslencoders.preparing import export

    network = export.load_text_network(modules.network)
    tokenizer = getattr(export.load_tokenizer(modules.network), "backend_tokenizer", None)
    # Given no vocabulary, the library makes up one of special tokens alone.
    if tokenizer is None or tokenizer.get_vocab_size() <= len(tokenizer.get_added_tokens_decoder()):
        raise PreparationError(f"the model has no tokenizer that runs without Python; add its {TOKENIZER_FILE}")

    def tokens_of(ids: Any) -> Any:
        # With no mask, the library takes short cuts that hold only for the traced length.
        return network(input_ids=ids, attention_mask=ids * 0 + 1)[0]

    if packs_rows := is_bert(network.config):
        graph = bert_graph(network)
    else:
        graph = export.export(network, tokens_of, "input_ids", np.full((2, 7), 5), {0: "rows", 1: "length"})
    return _Network(graph, tokenizer, lambda ids: export.run(tokens_of, ids), packs_rows)


def _unpooled_tokens(modules: Modules, tokenizer: Tokenizer) -> int:
    """How many tokens at the start are left out of the pooling."""
    if modules.pools_prefix:
        return 0
    counts = set()
    for prefix in (modules.sample_prefix, modules.description_prefix):
        encoding = tokenizer.encode(prefix)
        counts.add(len(encoding) - encoding.special_tokens_mask[-1] if prefix else 0)
    if len(counts) > 1:
        raise PreparationError(
            "the model leaves its prompts out of the pooling, and they differ in length; "
            "name one as default_prompt_name in config_sentence_transformers.json"
        )
    return counts.pop()


def probe_ids(reader: TextReader, texts: tuple[str, ...]) -> list[list[int]]:
    return [reading.pieces[0] for reading in reader.read(texts)]


def _random_ids(reader: TextReader, vocabulary_size: int) -> list[list[int]]:
    """These reach tokens and positions that the example sentences do not."""
    random, longest = np.random.default_rng(0), min(reader.room, _LONGEST_PROBE)
    lengths = [min(length, longest) for length in (1, 2, 4, 8, 16, 32, longest)]
    return [reader.framed(random.integers(vocabulary_size, size=length).tolist()) for length in lengths]


def _add_head(model: onnx.ModelProto, modules: Modules, skipped: int, lengths: str | None = None) -> None:
    builder = Builder(model, "head")
    pooled = head.pool(builder, model.graph.output[0].name, modules.pooling, skipped, lengths)
    set_output(model.graph, head.finish(builder, pooled, modules.layers))


def _finished(tokens: list[Floats], modules: Modules, skipped: int) -> Floats:
    """Put each text's token vectors through the head alone."""
    field = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["rows", "length", "token_width"])
    _add_head(model := new_model([field], [field]), modules, skipped)
    session = open_session(model.SerializeToString(), _options(), "cpu")
    return np.concatenate([session.run(None, {"tokens": values})[0] for values in tokens])


def _save_quantised(model: onnx.ModelProto, examples: list[list[int]], target: Path, fixed_scales: bool) -> None:
    feeds = [{"input_ids": np.array([ids], np.int64)} for ids in examples]
    fast, twin = quantise(model, feeds, lambda node: not node.output[0].startswith("head/"), fixed_scales=fixed_scales)
    save_graph(fast, target, "text", twin)


def _likeness(actual: Floats, expected: Floats) -> float:
    """Like a mean cosine, but measured against how far texts lie apart: some models put them all in a narrow cone."""
    spread = np.square(expected - expected.mean(0)).sum() + 1e-6 * np.square(expected).sum()
    return 1 - float(np.square(actual - expected).sum()) / max(2 * float(spread), 1e-30)


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return options
