"""Texts over HTTP, with all-MiniLM-L6-v2: against other servers, and with one process against two."""

import base64
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from huggingface_hub import hf_hub_download

from benchmarks.datasets import Sample, TestSet, banking77, in_words
from benchmarks.printing import print_table
from benchmarks.serving import contenders
from benchmarks.serving.contenders import JSON, Contender, Ours, as_json
from benchmarks.serving.programs import free_port
from benchmarks.serving.rounds import Comparison, Effort, Figure, print_results, take_turns_with_samples
from zslengine.arrays import Floats

CALLERS = 32
_MODEL, _ONNX_COPY = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
_INFINITY = {  # it sorts waiting texts by length only when they fill more than one batch
    "ONNX Runtime, int8, batches of 32": "--engine optimum --batch-size 32 --model-id .",
    "ONNX Runtime, int8, batches of 8": "--engine optimum --batch-size 8 --model-id .",
    "CTranslate2, int8": f"--engine ctranslate2 --dtype int8 --batch-size 8 --model-id {_MODEL}",
    "torch, bfloat16": f"--engine torch --dtype bfloat16 --batch-size 8 --model-id {_MODEL}",
}
_ONNX_FILES = ("onnx/model_quantized.onnx", "config.json", "tokenizer.json", "tokenizer_config.json")
_THROUGHPUT = Figure(f"texts a second, {CALLERS} callers", "many", lambda turn: turn.calls_a_second)
_FIGURES = (
    Figure("one text: median, ms", "one", lambda turn: turn.median_ms),
    Figure("one text: p99, ms", "one", lambda turn: turn.p99_ms),
    _THROUGHPUT,
)

_Contender = Contender[Sample[str]]


def against_peers(data: Path, effort: Effort) -> None:
    texts = banking77(data)
    with ExitStack() as stack:
        server = stack.enter_context(contenders.zslengine())
        ours = zslengine(server, texts)
        launchers = [_infinity(engine, texts) for engine in _INFINITY]
        launchers += [_behind_uvicorn("SetFit", _MODEL, texts), _behind_uvicorn("fastembed", _ONNX_COPY, texts)]
        peers, notes = contenders.start_peers(stack, launchers if effort.with_peers else [])
        results = take_turns_with_samples([ours, *peers], texts, {"one": 1, "many": CALLERS}, effort)
        comparison = Comparison(ours.name, "the best of the others", [peer.name for peer in peers])
        print_results("texts", results, _FIGURES, [comparison], notes)
        _print_memory(server.process)


def with_two_processes(data: Path, effort: Effort) -> None:
    texts = banking77(data)
    with contenders.zslengine(1) as first, contenders.zslengine(2) as second:
        one = replace(zslengine(first, texts), name="one process on one core")
        two = replace(zslengine(second, texts), name="two processes on two cores")
        results = take_turns_with_samples([one, two], texts, {"many": CALLERS}, effort)
    print_results("processes", results, [_THROUGHPUT], [Comparison(two.name, "one", [one.name])], [])


def zslengine(server: Ours, texts: TestSet[str]) -> _Contender:
    texts.create_from_names(server.client)
    return server.over_http("zslengine", texts.name, JSON, lambda sample: as_json({"texts": [sample.content]}))


@contextmanager
def _infinity(engine: str, texts: TestSet[str]) -> Iterator[list[_Contender]]:
    """It only embeds. The nearest class's name is found here, after the timing."""
    port, names = free_port(), texts.class_names
    command = ["python", "for_infinity.py", "v2", *_INFINITY[engine].split()]
    command += ["--served-model-name", "model", "--device", "cpu", "--pooling-method", "mean", "--no-trust-remote-code"]
    command += ["--no-bettertransformer", "--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]

    def request(sample: Sample[str]) -> bytes:
        return as_json({"model": "model", "input": [sample.content], "encoding_format": "base64"})

    def vector(reply: bytes) -> Floats:
        return np.frombuffer(base64.b64decode(json.loads(reply)["data"][0]["embedding"]), "<f4")

    def best_classes(reply: bytes) -> list[str]:
        return [names[(prototypes @ vector(reply)).argmax()]]

    contender = Contender(f"Infinity: {engine}", port, "/embeddings", JSON, request, best_classes)
    files, variables = {}, {"INFINITY_ANONYMOUS_USAGE_STATS": "0"}
    if "optimum" in command:  # it finds a graph only at the top of a folder, and keeps an optimised copy in the cache
        files = {Path(file).name: Path(hf_hub_download(_ONNX_COPY, file)).read_bytes() for file in _ONNX_FILES}
        variables["HF_HUB_CACHE"] = "cache"
    with contenders.peer("infinity", command, files, **variables) as program:
        replace(program, name=contender.name).wait_until(lambda: contender.ask(texts.samples[0]))
        prototypes = np.stack([vector(contender.ask(Sample(in_words(name), name))) for name in names])
        yield [contender]


@contextmanager
def _behind_uvicorn(library: str, model: str, texts: TestSet[str]) -> Iterator[list[_Contender]]:
    port, peer = free_port(), library.lower()
    contender: _Contender = Contender(
        library, port, "/", JSON, lambda sample: as_json({"texts": [sample.content]}), json.loads
    )
    files = {"classes.json": as_json({name: in_words(name) for name in texts.class_names})}
    with contenders.peer(peer, contenders.uvicorn(f"for_{peer}", port), files, BENCH_MODEL=model) as program:
        program.wait_until(lambda: contender.ask(texts.samples[0]))
        yield [contender]


def _print_memory(process: psutil.Process) -> None:
    peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    row = [process.memory_info().rss >> 20, peak]
    print_table("the serving process's resident memory", ["after these loads, MiB", "at its peak, MiB"], [row])
