"""How many calls fail while two servers are restarted in turn, for each kind of caller."""

import asyncio
import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection

import grpc

from benchmarks.printing import print_table
from benchmarks.serving import world
from zslapi.v1.inference_pb2 import ClassifyRequest
from zslapi.v1.inference_pb2_grpc import InferenceServiceStub
from zslclient import AsyncClient, Client
from zslclient.transport.to_wire import matrix
from zslengine.arrays import Floats

Caller = Callable[[], Iterator[object]]  # yields once for each call that succeeds

NAME = "world"


class Server:
    """It keeps its ports from one start to the next."""

    def __init__(self, folder: str, processes: int) -> None:
        self._flags = ["--data-dir", folder, "--processes", str(processes)]
        self.grpc = self.http = "127.0.0.1:0"

    def start(self, workers: int = 0) -> None:
        flags = [*self._flags, "--listen", self.grpc, "--http-listen", self.http, "--workers", str(workers)]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "zslserver", "serve", *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert self.process.stdout
        self.http, self.grpc = (line.decode().split()[-1] for line in itertools.islice(self.process.stdout, 2))

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()


@contextmanager
def running(folder: str, processes: int = 1, workers: int = 0) -> Iterator[Server]:
    server = Server(folder, processes)
    server.start(workers)
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def trained_folder() -> Iterator[str]:
    """A data folder with the classifier `NAME`."""
    with tempfile.TemporaryDirectory() as folder:
        with running(folder, workers=1) as server, Client(server.grpc) as client:
            world.fill(client, NAME, 3 * world.SEEN)
            client.train(NAME, "gaussian")
        yield folder


def run(stops: int) -> None:
    with trained_folder() as folder:
        for processes in (1, 2):
            with running(folder, processes) as one, running(folder, processes) as other:
                rows = _restart_under_load([one, other], stops)
            print_table(f"{stops} stops, with --processes {processes}", ["callers", "succeeded", "failed"], rows)


def _restart_under_load(servers: list[Server], stops: int) -> list[list[object]]:
    both, row, done = "ipv4:" + ",".join(server.grpc for server in servers), world.rows(1), threading.Event()
    with Client(both) as client, grpc.insecure_channel(both, [("grpc.enable_http_proxy", 0)]) as channel:
        job = client.submit_job(NAME, "gaussian", needs_gpu=True)  # so it waits for good
        plain = partial(InferenceServiceStub(channel).Classify, ClassifyRequest(classifier=NAME, features=matrix(row)))
        callers: dict[str, list[Caller]] = {
            "SDK, one row": [lambda: iter(lambda: client.classify(NAME, row).version, None)] * 8,
            "SDK, writes": [lambda: iter(lambda: client.upload_samples(NAME, row), None)],
            "SDK, a stream": [lambda: client.classify_stream(NAME, _slowly(row))],
            "SDK, a job's watch": [lambda: client.watch_job(NAME, job.id)],
            "async SDK, one row": [partial(_awaited, both)] * 2,
            "generated stub, no retries": [lambda: iter(plain, None)] * 8,
            "HTTP, kept alive": [partial(_over_http, servers)] * 4,
        }
        with ThreadPoolExecutor(sum(map(len, callers.values()))) as pool:
            counts = {kind: [pool.submit(_count, each, done) for each in some] for kind, some in callers.items()}
            try:
                for server in itertools.islice(itertools.cycle(servers), stops):
                    time.sleep(1)
                    server.stop()
                    server.start()
            finally:
                done.set()
                client.cancel_job(NAME, job.id)
    totals = {kind: sum((count.result() for count in some), Counter[str]()) for kind, some in counts.items()}
    return [[kind, total.pop("OK", 0), dict(total) or 0] for kind, total in totals.items()]


def _count(caller: Caller, done: threading.Event) -> Counter[str]:
    outcomes = Counter[str]()
    while not done.is_set():
        try:
            for _ in caller():
                outcomes["OK"] += 1
                if done.is_set():
                    break
        except Exception as error:
            code = error.code() if isinstance(error, grpc.RpcError) else getattr(error, "code", None)
            outcomes[code.name if code else type(error).__name__] += 1
    return outcomes


def _slowly(row: Floats) -> Iterator[Floats]:
    while True:
        time.sleep(0.01)
        yield row


def _awaited(address: str) -> Iterator[object]:
    with asyncio.Runner() as runner:
        client, row = AsyncClient(address), world.rows(1)
        try:
            while True:
                yield runner.run(client.classify(NAME, row))
        finally:
            runner.run(client.close())


def _over_http(servers: list[Server]) -> Iterator[object]:
    """Like a load balancer, it tries the other server if a connection is refused, but never sends a call twice."""
    body, headers = world.rows(1).tobytes(), {"Content-Type": "application/octet-stream"}
    for server in itertools.cycle(servers):
        with closing(HTTPConnection(server.http)) as connection:
            try:
                connection.connect()
            except ConnectionRefusedError:
                continue
            while connection.sock is not None:
                connection.request("POST", f"/v1/classifiers/{NAME}/classify", body, headers)
                yield json.load(connection.getresponse())["results"]
