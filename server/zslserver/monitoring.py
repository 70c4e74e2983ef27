"""Prometheus metrics (docs/guides/monitor.md). No label holds a user's text, so their number stays bounded."""

from collections.abc import Iterator
from contextlib import suppress

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError

from zslserver.errors import CorruptDataError, UnavailableError
from zslserver.options import Address
from zslserver.rpc.admission.lanes import Lane
from zslserver.service.health import Health
from zslserver.serving.registry import Registry
from zslserver.store.database import Database
from zslserver.store.training import jobs, workers
from zslserver.values import JobState

_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


def serve_metrics(address: Address, *collectors: Collector) -> Address:
    metrics = CollectorRegistry()
    for collector in collectors:
        metrics.register(collector)
    try:
        server, _ = start_http_server(address.port, address.host.strip("[]"), metrics)
    except OSError as error:
        raise UnavailableError(f"cannot listen on {address} ({error.strerror}); change --metrics-listen") from None
    return Address(address.host, server.server_port)


class ServingMetrics(Collector):
    """Those of one serving process."""

    def __init__(self, registry: Registry) -> None:
        self.lanes: list[Lane] = []
        self._registry, self._metrics = registry, CollectorRegistry()
        self._calls = Counter("zsl_calls", "Calls that have ended.", ["method", "code"], registry=self._metrics)
        meaning = "The length of calls that succeeded."
        self._seconds = Histogram("zsl_call_seconds", meaning, ["method"], registry=self._metrics, buckets=_BUCKETS)
        ProcessCollector(registry=self._metrics)

    def count_call(self, method: str, code: StatusCode, seconds: float) -> None:
        self._calls.labels(method, code.name).inc()
        if code == StatusCode.OK:
            self._seconds.labels(method).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        yield from self._metrics.collect()
        budget, open_calls = self._registry.budget, {lane.name: lane.open_count for lane in self.lanes}
        yield _gauges("zsl_open_calls", "Calls in progress.", "kind", open_calls)
        yield GaugeMetricFamily("zsl_model_bytes", "The memory of the loaded versions.", budget.used_bytes)
        yield GaugeMetricFamily("zsl_model_budget_bytes", "The limit on it.", budget.most_bytes)
        yield CounterMetricFamily("zsl_model_unloads", "Versions unloaded to keep within it.", budget.drop_count)
        unreadable = len(self._registry.unreadable)
        yield GaugeMetricFamily("zsl_unreadable_models", "Live versions that cannot be loaded.", unreadable)


class DatabaseMetrics(Collector):
    """Those that are the same for every process."""

    def __init__(self, database: Database, health: Health) -> None:
        self._database, self._health = database, health

    def collect(self) -> Iterator[Metric]:
        is_up = self._health.database_is_up
        yield GaugeMetricFamily("zsl_database_up", "Whether the database answers.", is_up)
        yield GaugeMetricFamily("zsl_database_writable", "Whether it takes writes.", self._health.database_takes_writes)
        if is_up:
            with suppress(SQLAlchemyError, CorruptDataError):  # an outage is just when the other figures are wanted
                yield from self._stored()

    def _stored(self) -> Iterator[Metric]:
        with self._database.read() as session:
            counts = dict.fromkeys(map(str, JobState), 0) | jobs.counts_by_state(session)
            on_cpu = [worker.device == "cpu" for worker in workers.listed(session) if worker.alive]
        by_device = {"cpu": on_cpu.count(True), "gpu": on_cpu.count(False)}
        yield _gauges("zsl_jobs", "Jobs in the database.", "state", counts)
        yield _gauges("zsl_workers", "Workers that are alive.", "device", by_device)


def _gauges(name: str, meaning: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
