"""The load generator. Each caller is a thread that sends its next request as soon as the last is answered."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from benchmarks.serving.contenders import Contender
from zslengine.arrays import Floats

_WARM_UP_CALLS = 5


@dataclass(frozen=True)
class Measurement:
    median_ms: float
    p99_ms: float
    rows_a_second: float


def measure(contender: Contender, rows: Floats, callers: int, seconds: float) -> Measurement:
    request, start = contender.encode(rows), threading.Barrier(callers, timeout=60)

    def call_repeatedly(_: int) -> list[float]:
        send = contender.connect()
        for _ in range(_WARM_UP_CALLS):
            send(request)
        start.wait()
        timestamps = [perf_counter()]
        while timestamps[-1] < timestamps[0] + seconds:
            send(request)
            timestamps.append(perf_counter())
        return timestamps

    with ThreadPoolExecutor(callers) as pool:
        timelines = list(pool.map(call_repeatedly, range(callers)))
    latencies = np.concatenate([np.diff(timeline) for timeline in timelines])
    span = max(timeline[-1] for timeline in timelines) - min(timeline[0] for timeline in timelines)
    median, p99 = 1000 * np.percentile(latencies, [50, 99])
    return Measurement(median, p99, len(latencies) * len(rows) / span)
