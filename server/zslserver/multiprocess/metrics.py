"""Adds up the metrics of the serving processes. The supervisor asks each for its own whenever it is scraped."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from operator import add

import msgspec
from prometheus_client import ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

_ANSWER_SECONDS = 1.0
# The others are added, but for the times at which counters were created.
_COMBINATIONS = {"process_start_time_seconds": min, "zsl_unreadable_models": max}


class _Family(msgspec.Struct):
    name: str
    meaning: str
    type: str
    samples: list[tuple[str, dict[str, str], float]]


def answer_requests(connection: Connection, metrics: Collector) -> None:
    """In a serving process, until the supervisor has gone."""
    with suppress(EOFError, OSError):
        while True:
            connection.recv_bytes()
            connection.send_bytes(msgspec.msgpack.encode(_families_of(metrics)))


class _Source:
    """One process. If it does not answer in time, its last answer stands."""

    def __init__(self, connection: Connection) -> None:
        self.families: list[_Family] = []
        self._connection, self._unanswered = connection, 0

    def ask(self) -> None:
        if self._unanswered < 2:  # a frozen process must not fill the socket
            with suppress(OSError):
                self._connection.send_bytes(b"")
                self._unanswered += 1

    def read(self, deadline: float) -> None:
        with suppress(EOFError, OSError):
            while self._unanswered and self._connection.poll(max(deadline - time.monotonic(), 0)):
                self.families = msgspec.msgpack.decode(self._connection.recv_bytes(), type=list[_Family])
                self._unanswered -= 1


class SummedMetrics(Collector):
    def __init__(self) -> None:
        self._sources: dict[Connection, _Source] = {}
        self._ended: list[_Family] = []  # the counters of the processes that have ended
        self._own, self._lock = ProcessCollector(registry=None), threading.Lock()

    def add(self, connection: Connection) -> None:
        with self._lock:
            self._sources[connection] = _Source(connection)

    def remove(self, connection: Connection) -> None:
        """Its counts stay in the sums, which so never go down."""
        with self._lock:
            if source := self._sources.pop(connection, None):
                self._ended = _combined(self._ended + [family for family in source.families if family.type != "gauge"])

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            sources, deadline = self._sources.values(), time.monotonic() + _ANSWER_SECONDS
            for source in sources:
                source.ask()
            for source in sources:
                source.read(deadline)
            reported = [family for source in sources for family in source.families]
            families = _combined(reported + self._ended + _families_of(self._own))
        for family in families:
            metric = Metric(family.name, family.meaning, family.type)
            for sample in family.samples:
                metric.add_sample(*sample)
            yield metric


def _families_of(metrics: Collector) -> list[_Family]:
    return [
        _Family(
            metric.name, metric.documentation, metric.type, [(s.name, s.labels, float(s.value)) for s in metric.samples]
        )
        for metric in metrics.collect()
    ]


def _combined(families: Iterable[_Family]) -> list[_Family]:
    firsts: dict[str, _Family] = {}
    values: dict[str, dict[tuple[str, tuple[tuple[str, str], ...]], float]] = {}
    for family in families:
        firsts.setdefault(family.name, family)
        totals = values.setdefault(family.name, {})
        for name, labels, value in family.samples:
            combine = min if name.endswith("_created") else _COMBINATIONS.get(name, add)
            key = name, tuple(labels.items())
            totals[key] = combine(totals[key], value) if key in totals else value
    return [
        msgspec.structs.replace(first, samples=[(name, dict(labels), v) for (name, labels), v in values[key].items()])
        for key, first in firsts.items()
    ]
