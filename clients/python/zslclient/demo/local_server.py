"""Runs a temporary server for as long as a `with` block lasts."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc

from zslclient.errors import ZslError


@dataclass(frozen=True)
class LocalServer:
    address: str
    pid: int
    http_address: str = ""


@contextmanager
def local_server(data_dir: Path, http: bool = False) -> Iterator[LocalServer]:
    data_dir.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", "zslserver", "serve", "--listen", "127.0.0.1:0", "--data-dir", str(data_dir)]
    command += ["--http-listen", "127.0.0.1:0"] if http else []
    environment = {key: value for key, value in os.environ.items() if key != "ZSL_DATABASE_URL"}
    environment["TMPDIR"] = str(data_dir.resolve())  # torch leaves a cache folder there
    log_path = data_dir / "server.log"
    with (
        log_path.open("wb") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment, text=True) as process,
    ):
        try:
            assert process.stdout is not None
            addresses = {}
            for line in process.stdout:
                what, _, addresses[what] = line.strip().partition(" on ")
                if what == "listening":
                    break
            else:
                last_line = "".join(log_path.read_text(errors="replace").splitlines()[-1:])
                raise ZslError(f"the server did not start: {last_line}", grpc.StatusCode.UNAVAILABLE)
            yield LocalServer(addresses["listening"], process.pid, addresses.get("http", ""))
        finally:
            process.terminate()
            process.wait()  # after Ctrl-C, Popen itself would wait only a quarter of a second
