"""Installs other servers, and runs any server on the cores that it is given."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import IO

import grpc
import psutil

from zslclient import ZslError

_START_SECONDS = 600  # a first start downloads a model
_UVICORN = ["starlette", "uvicorn", "uvloop", "httptools"]
_PACKAGES = {
    "bentoml": ["bentoml==1.4.40", "uvloop", "httptools", "onnxruntime"],
    "fastembed": ["fastembed==0.10.0", *_UVICORN, "onnxruntime"],
    "infinity": ["infinity-emb[server,torch,optimum,ct2]==0.0.78", "onnxruntime", "torch"],
    "mlserver": [
        "mlserver==1.7.1",
        "uvloop<0.22",  # it does not start on a later one
        "opentelemetry-instrumentation-fastapi==0.59b0",  # pip does not find a matching pair by itself
        "opentelemetry-instrumentation-grpc==0.59b0",
        "onnxruntime",
    ],
    "setfit": ["setfit==1.2.0", *_UVICORN, "torch"],
    "transformers": ["transformers", "pillow", "sentencepiece", "protobuf", *_UVICORN, "torch"],
}
_AT_OUR_VERSION = ("onnxruntime", "torch", "transformers")


class BenchmarkError(Exception):
    """A figure cannot be measured, or would be wrong."""


@dataclass(frozen=True)
class Program:
    name: str
    process: psutil.Popen
    cores: Sequence[int]
    log: IO[bytes]

    def wait_until(self, answers: Callable[[], object]) -> None:
        """Call until the call succeeds, and then check that the program has kept to its cores."""
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                answers()
                break
            except (OSError, grpc.RpcError, ZslError):
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.log.seek(0)
                    raise _failure(f"{self.name} did not start", self.log.read()) from None
                time.sleep(0.3)
        # Left to choose, ONNX Runtime pins a thread of its own to each of the machine's cores.
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if any(os.sched_getaffinity(thread.id) - set(self.cores) for thread in process.threads()):
                    raise BenchmarkError(f"{self.name} moved a thread to a core that it was not given")


def generator_core() -> int:
    return min(os.sched_getaffinity(0))


def server_cores(count: int = 1) -> list[int]:
    """They include the load generator's core only if the machine has no other."""
    return sorted(os.sched_getaffinity(0))[-count:]


def pinned(cores: Sequence[int], command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]


def check_machine() -> None:
    if not all(map(shutil.which, ("h2load", "wrk", "taskset"))):
        raise BenchmarkError("h2load, wrk or taskset is missing; on Debian, install nghttp2-client, wrk and util-linux")
    if len(os.sched_getaffinity(0)) < 2:
        raise BenchmarkError("the server and the load generator need a core each; use a machine with two or more")


def peer_commands(peer: str) -> Path:
    """Return the `bin` folder of the peer's own environment, which the first call installs."""
    folder = Path(sys.prefix, f"peer-{peer}")
    packages = [
        f"{name}=={version(name).partition('+')[0]}" if name in _AT_OUR_VERSION else name for name in _PACKAGES[peer]
    ]
    record = folder / "installed"
    if not record.exists() or record.read_text().split() != packages:
        print(f"Installing {peer}.", file=sys.stderr)
        for command in ([sys.executable, "-m", "venv", str(folder)], [f"{folder}/bin/pip", "install", *packages]):
            if (done := subprocess.run(command, capture_output=True, env=_environment())).returncode:
                raise _failure(f"{peer} could not be installed", done.stderr)
        record.write_text("\n".join(packages))
    return folder / "bin"


@contextmanager
def running(
    name: str, command: Sequence[object], cores: Sequence[int], folder: Path, **variables: str
) -> Iterator[Program]:
    environment = _environment() | {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"} | variables
    with (
        tempfile.TemporaryFile("a+b") as log,
        psutil.Popen(
            pinned(cores, command), cwd=folder, env=environment, stdout=log, stderr=log, process_group=0
        ) as process,
    ):
        try:
            yield Program(name, process, cores, log)
        finally:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                process.terminate()
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _environment() -> dict[str, str]:
    """This process's, without the user's settings for a server of their own."""
    return {key: value for key, value in os.environ.items() if not key.startswith(("ZSL_", "INFINITY_"))}


def _failure(cause: str, output: bytes) -> BenchmarkError:
    print(*output.decode(errors="replace").splitlines()[-20:], sep="\n", file=sys.stderr)
    return BenchmarkError(f"{cause}; its last output is on standard error")
