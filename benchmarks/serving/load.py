"""The one load generator: callers on threads, each sending its next request as soon as the last is answered."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from benchmarks.serving.contenders import Contender
from zslengine.arrays import Floats

_WARM_UP_CALLS = 5


@dataclass(frozen=True)
class Measure:
    median_ms: float
    p99_ms: float
    rows_a_second: float


def measure(contender: Contender, rows: Floats, callers: int, seconds: float) -> Measure:
    request, start = contender.encode(rows), threading.Barrier(callers, timeout=60)

    def call_repeatedly(_: int) -> list[float]:
        send = contender.connect()
        for _ in range(_WARM_UP_CALLS):
            send(request)
        start.wait()
        moments = [perf_counter()]
        while moments[-1] < moments[0] + seconds:
            send(request)
            moments.append(perf_counter())
        return moments

    with ThreadPoolExecutor(callers) as pool:
        moments = list(pool.map(call_repeatedly, range(callers)))
    lengths = np.concatenate([np.diff(own) for own in moments])
    span = max(own[-1] for own in moments) - min(own[0] for own in moments)
    median, p99 = 1000 * np.percentile(lengths, [50, 99])
    return Measure(median, p99, len(lengths) * len(rows) / span)
