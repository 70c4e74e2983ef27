"""How long other calls take while texts keep the server's one core busy."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from benchmarks.datasets import banking77
from benchmarks.printing import print_table
from benchmarks.serving import contenders, text, vectors, world
from benchmarks.serving.load import send_samples
from benchmarks.serving.programs import BenchmarkError
from benchmarks.serving.rounds import Effort, rounded

_PAUSE_SECONDS = 0.01  # so that these calls are no load themselves
_RAMP_SECONDS = 0.3


def run(data: Path, method: str, effort: Effort) -> None:
    texts, row, numbers = banking77(data), world.rows(1), count()
    with contenders.zslengine() as server, contenders.channel(server.grpc_port) as channel:
        client, health = server.client, HealthStub(channel)
        encoding, (_, over_http) = text.zslengine(server, texts), vectors.zslengine(server, method)

        def check_health() -> None:
            if health.Check(HealthCheckRequest()).status != HealthCheckResponse.SERVING:
                raise BenchmarkError("the server reported that it is not serving")

        calls: dict[str, Callable[[], object]] = {
            "one vector, gRPC": lambda: client.classify(vectors.NAME, row),
            "one vector, HTTP": lambda: over_http.ask(row),
            "a health check": check_health,
            "a class registered by its vector": lambda: client.register_classes(
                vectors.NAME, {f"new {(number := next(numbers))}": world.PROTOTYPES[0] + number}
            ),
            "a class registered by its name": lambda: client.register_classes(texts.name, [f"new {next(numbers)}"]),
        }
        idle, busy = ({title: list[float]() for title in calls} for _ in range(2))
        with ThreadPoolExecutor(1) as pool:
            for _ in range(effort.rounds):
                _time_each(calls, effort.seconds, idle)
                seconds = 2 * (effort.seconds + _RAMP_SECONDS)
                load = pool.submit(send_samples, encoding, texts.samples, text.CALLERS, seconds)
                time.sleep(_RAMP_SECONDS)
                _time_each(calls, 2 * effort.seconds, busy)
                load.result()
    rows = [
        [title, *(rounded(value) for times in (idle, busy) for value in (np.median(times[title]), max(times[title])))]
        for title in calls
    ]
    headings = ["call", "idle: median, ms", "idle: longest, ms", "busy: median, ms", "busy: longest, ms"]
    print_table(f"other calls while {text.CALLERS} callers send texts", headings, rows)
    print(f"\nEach was made {min(map(len, busy.values()))} times beside the texts.", flush=True)


def _time_each(calls: Mapping[str, Callable[[], object]], seconds: float, times: Mapping[str, list[float]]) -> None:
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for title, call in calls.items():
            started = time.perf_counter()
            call()
            times[title].append(1000 * (time.perf_counter() - started))
            time.sleep(_PAUSE_SECONDS)
