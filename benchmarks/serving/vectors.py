"""Vectors over gRPC and HTTP, against two general model servers and a bare gRPC server."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.printing import print_table
from benchmarks.serving import contenders, world
from benchmarks.serving.contenders import BYTES, GRPC, Contender, Ours, as_json
from benchmarks.serving.load import Measurement, repeat_rows
from benchmarks.serving.programs import BenchmarkError, free_port, running, server_cores
from benchmarks.serving.rounds import Comparison, Effort, Figure, print_results, rounded, take_turns
from zslapi.limits import MESSAGE_BYTES
from zslapi.v1 import inference_pb2
from zslclient import Client
from zslclient.transport import from_wire, to_wire
from zslengine.arrays import Floats
from zslserver.rpc.open_inference.messages import message_class

NAME = "vectors"
_BATCH_ROWS = 128
_FIGURES = (
    Figure("one row: median, ms", "one", lambda turn: turn.median_ms),
    Figure("one row: p99, ms", "one", lambda turn: turn.p99_ms),
    Figure("calls a second, 32 callers", "many", lambda turn: turn.calls_a_second),
    Figure(f"rows a second, 4 callers of {_BATCH_ROWS}", "batches", lambda turn: _BATCH_ROWS * turn.calls_a_second),
)

_Contender = Contender[Floats]


def run(method: str, effort: Effort) -> None:
    def load(row_count: int, callers: int) -> Callable[[_Contender, int], Measurement]:
        return lambda server, _: repeat_rows(server, world.rows(row_count), callers, effort.seconds / 2)

    with ExitStack() as stack:
        server = stack.enter_context(contenders.zslengine())
        ours = zslengine(server, method)
        model = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.onnx")
        server.client.export_onnx(NAME, model)
        peers, notes = contenders.start_peers(stack, [_mlserver(model), _bentoml(model)] if effort.with_peers else [])
        _check_agreement([*ours, *peers])
        echo = stack.enter_context(_echo())
        loads = {"one": load(1, 1), "many": load(1, 32), "batches": load(_BATCH_ROWS, 4)}
        results = take_turns([*ours, *peers, echo], loads, effort.rounds)
        comparisons = [Comparison(port.name, "the best peer", [peer.name for peer in peers]) for port in ours]
        print_results("vectors", results, _FIGURES, comparisons, notes)
        _beside_training(server.client, ours[0], effort)


def zslengine(server: Ours, method: str) -> tuple[_Contender, _Contender]:
    """Train a classifier, and return it on the gRPC port and on the HTTP port."""
    world.fill(server.client, NAME)
    server.client.train(NAME, method)

    def best_classes(reply: bytes) -> list[str]:
        return from_wire.classification(inference_pb2.ClassifyResponse.FromString(reply)).labels[:, 0].tolist()

    path = "/zsl.v1.InferenceService/Classify"
    return (
        Contender("zslengine, gRPC", server.grpc_port, path, GRPC, _classify_request, best_classes),
        server.over_http("zslengine, HTTP", NAME, BYTES, _raw),
    )


@contextmanager
def _echo() -> Iterator[_Contender]:
    port = free_port()
    contender = Contender("grpcio with no model", port, "/Echo/Call", GRPC, _classify_request, lambda _: [])
    command = [sys.executable, Path(__file__).with_name("echo.py"), f"127.0.0.1:{port}"]
    with running(contender.name, command, server_cores(), Path.cwd()) as program:
        program.wait_until(lambda: contender.ask(world.rows(1)))
        yield contender


@contextmanager
def _mlserver(model: Path) -> Iterator[list[_Contender]]:
    """With no workers, it runs the model in the process that takes the calls, which is its fastest on one core."""
    grpc_port, http_port = free_port(), free_port()
    settings = {"host": "127.0.0.1", "grpc_port": grpc_port, "http_port": http_port, "metrics_endpoint": None}
    settings |= {"debug": False, "parallel_workers": 0, "grpc_max_message_length": MESSAGE_BYTES}
    settings |= {"gzip_enabled": False}
    files = {
        "settings.json": as_json(settings),
        "model-settings.json": as_json({"name": "model", "implementation": "for_mlserver.Model"}),
    }

    def request(rows: Floats) -> bytes:
        tensor = {"name": "rows", "datatype": "BYTES", "shape": [1], "contents": {"bytes_contents": [_raw(rows)]}}
        return message_class("ModelInferRequest")(model_name="model", inputs=[tensor]).SerializeToString()

    def best_classes(reply: bytes) -> list[str]:
        return _names(message_class("ModelInferResponse").FromString(reply).outputs[0].contents.bytes_contents[0])

    path = "/inference.GRPCInferenceService/ModelInfer"
    over_grpc = Contender("MLServer, gRPC", grpc_port, path, GRPC, request, best_classes)
    with contenders.peer("mlserver", ["mlserver", "start", "."], files, BENCH_MODEL=str(model)) as program:
        program.wait_until(lambda: over_grpc.ask(world.rows(1)))
        yield [over_grpc, Contender("MLServer, HTTP", http_port, "/raw", BYTES, _raw, _names)]


@contextmanager
def _bentoml(model: Path) -> Iterator[list[_Contender]]:
    port = free_port()
    contender = Contender("BentoML, HTTP", port, "/raw/predict", BYTES, _raw, _names)
    command = ["bentoml", "serve", "for_bentoml:Model", "--host", "127.0.0.1", "--port", port]
    variables = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(model.with_name("bentoml"))}
    with contenders.peer("bentoml", command, {}, BENCH_MODEL=str(model), **variables) as program:
        program.wait_until(lambda: contender.ask(world.rows(1)))
        yield [contender]


def _classify_request(rows: Floats) -> bytes:
    return inference_pb2.ClassifyRequest(classifier=NAME, features=to_wire.matrix(rows)).SerializeToString()


def _raw(rows: Floats) -> bytes:
    return rows.tobytes()


def _names(reply: bytes) -> list[str]:
    """A peer replies with the index of each row's best class, followed by as many probabilities."""
    return [world.CLASS_NAMES[index] for index in np.frombuffer(reply[: len(reply) // 2], "<i4")]


def _check_agreement(servers: Sequence[_Contender]) -> None:
    rows = world.rows(_BATCH_ROWS)
    expected = servers[0].best_classes(servers[0].ask(rows))
    for server in servers[1:]:
        if server.best_classes(server.ask(rows)) != expected:
            raise BenchmarkError(f"{server.name} does not give the same answers as {servers[0].name}")


def _beside_training(client: Client, ours: _Contender, effort: Effort) -> None:
    def p99() -> float:
        return median(repeat_rows(ours, world.rows(1), 1, effort.seconds / 2).p99_ms for _ in range(effort.rounds))

    idle, job = p99(), client.submit_job(NAME, "f-clswgan", preset="paper-cub", settings={"epochs": 10_000})
    while not client.get_job(NAME, job.id).fraction:
        time.sleep(1)
    busy = p99()
    if client.cancel_job(NAME, job.id).attempts != 1:
        raise BenchmarkError("the job did not train throughout")
    cells = [rounded(idle), rounded(busy), f"{busy / idle:.2f}"]
    print_table("one row's p99 while a GAN trains on the server's core", ["idle, ms", "busy, ms", "ratio"], [cells])
