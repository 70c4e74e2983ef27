"""What the load generators need to know of a server, and how ours and the others are started."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Generic, TypeVar

import grpc
import psutil

from benchmarks.serving.programs import BenchmarkError, Program, free_port, peer_commands, running, server_cores
from zslapi.limits import CHANNEL_OPTIONS
from zslclient import Client

Input = TypeVar("Input")

GRPC, JSON, BYTES = "application/grpc", "application/json", "application/octet-stream"
_PEERS = Path(__file__).parent / "peers"


@dataclass(frozen=True)
class Contender(Generic[Input]):
    name: str
    port: int
    path: str
    content_type: str
    request: Callable[[Input], bytes]
    best_classes: Callable[[bytes], list[str]]  # reads a reply

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}{self.path}"

    def ask(self, value: Input) -> bytes:
        """One untimed call."""
        if self.content_type == GRPC:
            with channel(self.port) as opened:
                return opened.unary_unary(self.path, bytes, bytes)(self.request(value))
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", self.path, self.request(value), {"content-type": self.content_type})
            if (response := connection.getresponse()).status != 200:
                raise BenchmarkError(f"{self.name} answered {response.status}: {response.read()[:200]!r}")
            return response.read()


@dataclass(frozen=True)
class Ours:
    client: Client
    grpc_port: int
    http_port: int
    process: psutil.Process

    def over_http(
        self, name: str, classifier: str, content_type: str, request: Callable[[Input], bytes]
    ) -> Contender[Input]:
        def best_classes(reply: bytes) -> list[str]:
            return [result["label"] for result in json.loads(reply)["results"]]

        path = f"/v1/classifiers/{classifier}/classify"
        return Contender(name, self.http_port, path, content_type, request, best_classes)


@contextmanager
def zslengine(processes: int = 1) -> Iterator[Ours]:
    """With default settings, and a core for each process. Its worker shares those cores."""
    grpc_port, http_port = free_port(), free_port()
    command = [sys.executable, "-P", "-m", "zslserver", "serve", "--data-dir", "data"]
    command += ["--listen", f"127.0.0.1:{grpc_port}", "--http-listen", f"127.0.0.1:{http_port}"]
    command += ["--processes", str(processes)]
    with (
        tempfile.TemporaryDirectory() as folder,
        running("zslengine", command, server_cores(processes), Path(folder), TMPDIR=folder) as program,
        Client(f"127.0.0.1:{grpc_port}") as client,
    ):
        program.wait_until(client.list_classifiers)
        yield Ours(client, grpc_port, http_port, program.process)


@contextmanager
def peer(name: str, command: Sequence[object], files: Mapping[str, bytes], **variables: str) -> Iterator[Program]:
    """Run a command of the peer's own environment on one core, in a copy of `peers` that also has these files."""
    program = peer_commands(name) / str(command[0])
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(_PEERS, Path(temporary, "peers"))
        for file, content in files.items():
            (folder / file).write_bytes(content)
        variables |= {"PYTHONPATH": str(folder), "DO_NOT_TRACK": "1"}
        with running(name, [program, *command[1:]], server_cores(), folder, **variables) as started:
            yield started


def uvicorn(module: str, port: int) -> list[object]:
    return ["uvicorn", f"{module}:app", "--host", "127.0.0.1", "--port", port, "--no-access-log"]


def start_peers(
    stack: ExitStack, launchers: Sequence[AbstractContextManager[list[Contender[Input]]]]
) -> tuple[list[Contender[Input]], list[str]]:
    """Return the peers that started, and a note on each that did not."""
    started, notes = [], []
    for launcher in launchers:
        try:
            started += stack.enter_context(launcher)
        except BenchmarkError as error:
            notes.append(f"**Not measured**, since {error}")
    return started, notes


def as_json(value: object) -> bytes:
    return json.dumps(value).encode()


def channel(port: int) -> grpc.Channel:
    options = [*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(f"127.0.0.1:{port}", options)
