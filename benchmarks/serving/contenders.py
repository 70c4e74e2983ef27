"""The servers that are compared. Each comes with functions that encode a request, send it and read the reply."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path

import grpc
import numpy as np

from benchmarks.serving.world import CLASS_NAMES, WIDTH
from zslapi.limits import CHANNEL_OPTIONS, MESSAGE_BYTES
from zslapi.v1 import inference_pb2
from zslclient.transport import from_wire, to_wire
from zslengine.arrays import Floats
from zslserver.rpc.open_inference.messages import message_class

Send = Callable[[bytes], bytes]

_PEERS = Path(__file__).parent / "peers"
_PACKAGES = {
    "mlserver": ["mlserver==1.7.1", "uvloop<0.22"],  # MLServer's workers do not start on a later uvloop
    "bentoml": ["bentoml==1.4.40", "uvloop", "httptools"],
}
_START_SECONDS = 60


@dataclass(frozen=True)
class Contender:
    name: str
    connect: Callable[[], Send]  # opens a new connection, so that each caller has one
    encode: Callable[[Floats], bytes]
    best_classes: Callable[[bytes], list[int]] | None  # reads a reply; None for a server that runs no model


def zslengine(address: str, classifier: str) -> Contender:
    def encode(rows: Floats) -> bytes:
        return inference_pb2.ClassifyRequest(classifier=classifier, features=to_wire.matrix(rows)).SerializeToString()

    def best_classes(reply: bytes) -> list[int]:
        labels = from_wire.classification(inference_pb2.ClassifyResponse.FromString(reply)).labels
        return [CLASS_NAMES.index(label) for label in labels[:, 0]]

    return Contender("zslengine", _grpc_connector(address, "/zsl.v1.InferenceService/Classify"), encode, best_classes)


@contextmanager
def echo(encode: Callable[[Floats], bytes], threads: int) -> Iterator[Contender]:
    address = f"127.0.0.1:{_free_port()}"
    with _running([sys.executable, "-m", "benchmarks.serving.echo", address, str(threads)], Path(__file__).parents[2]):
        yield _wait_until_ready(
            Contender(f"echo, {threads} threads", _grpc_connector(address, "/Echo/Call"), encode, None)
        )


@contextmanager
def mlserver(model: Path, workers: int) -> Iterator[Contender]:
    """With no workers, it runs the model in the process that takes the calls."""
    folder, port = shutil.copytree(_PEERS, model.parent / f"mlserver-{workers}"), _free_port()
    settings = {"host": "127.0.0.1", "grpc_port": port, "http_port": _free_port(), "metrics_endpoint": None}
    settings |= {"debug": False, "parallel_workers": workers, "grpc_max_message_length": MESSAGE_BYTES}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps({"name": "model", "implementation": "for_mlserver.Model"}))

    def encode(rows: Floats) -> bytes:
        tensor = {"name": "rows", "datatype": "BYTES", "shape": [1], "contents": {"bytes_contents": [rows.tobytes()]}}
        return message_class("ModelInferRequest")(model_name="model", inputs=[tensor]).SerializeToString()

    def best_classes(reply: bytes) -> list[int]:
        return _indexes(message_class("ModelInferResponse").FromString(reply).outputs[0].contents.bytes_contents[0])

    connect = _grpc_connector(f"127.0.0.1:{port}", "/inference.GRPCInferenceService/ModelInfer")
    with _running([_peer_command("mlserver"), "start", "."], folder, BENCH_MODEL=str(model)):
        yield _wait_until_ready(Contender(f"MLServer, {workers} workers", connect, encode, best_classes))


@contextmanager
def bentoml(model: Path, workers: int) -> Iterator[Contender]:
    folder, port = shutil.copytree(_PEERS, model.parent / f"bentoml-{workers}"), _free_port()

    def connect() -> Send:
        connection = HTTPConnection("127.0.0.1", port)

        def send(request: bytes) -> bytes:
            connection.request("POST", "/raw/predict", request)
            if (response := connection.getresponse()).status != 200:
                raise ConnectionError(response.read())
            return response.read()

        return send

    command = [_peer_command("bentoml"), "serve", "for_bentoml:Model", "--host", "127.0.0.1", "--port", str(port)]
    variables = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(folder / "home"), "BENCH_WORKERS": str(workers)}
    with _running(command, folder, BENCH_MODEL=str(model), **variables):
        yield _wait_until_ready(
            Contender(f"BentoML, {workers} workers", connect, lambda rows: rows.tobytes(), _indexes)
        )


def _indexes(reply: bytes) -> list[int]:
    """A peer replies with the index of each row's best class, followed by as many probabilities."""
    return np.frombuffer(reply[: len(reply) // 2], "<i4").tolist()


def _grpc_connector(address: str, method: str) -> Callable[[], Send]:
    options = [*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return lambda: grpc.insecure_channel(address, options).unary_unary(method, bytes, bytes)


def _peer_command(peer: str) -> str:
    """Return the path of the peer's command. The first call installs the peer, with our version of ONNX Runtime."""
    folder = Path(sys.prefix, f"peer-{peer}")
    if not (folder / "bin" / peer).exists():
        print(f"Installing {peer}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = [*_PACKAGES[peer], f"onnxruntime=={version('onnxruntime')}"]
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *packages], check=True)
    return str(folder / "bin" / peer)


@contextmanager
def _running(command: Sequence[str], folder: Path, **variables: str) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(folder)} | variables
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet, process_group=0) as process:
        try:
            yield
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _wait_until_ready(contender: Contender) -> Contender:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            contender.connect()(contender.encode(np.ones((1, WIDTH), np.float32)))
            return contender
        except (grpc.RpcError, OSError) as error:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{contender.name} did not start") from error
            time.sleep(0.5)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
