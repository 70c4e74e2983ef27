"""Puts a serving process together, and takes it apart again."""

import gc
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from threadpoolctl import threadpool_limits

from zslapi.limits import CHANNEL_OPTIONS
from zslserver import listeners, processes
from zslserver.background import repeat
from zslserver.housekeeping import Housekeeping
from zslserver.http.server import HttpServer
from zslserver.memory import return_free_pages
from zslserver.monitoring import DatabaseMetrics, ServingMetrics, serve_metrics
from zslserver.options import ServerOptions
from zslserver.rpc.admission.interceptor import AdmissionInterceptor
from zslserver.rpc.admission.pause import Pause
from zslserver.rpc.admission.rules import Admission
from zslserver.rpc.admission.unfinished import CHECK_SECONDS, UnfinishedMessages
from zslserver.rpc.services import add_services
from zslserver.service.backend import Backend
from zslserver.service.health import Health
from zslserver.service.keys import KeyRing
from zslserver.service.samples.traffic import store_traffic
from zslserver.serving.budget import Budget
from zslserver.serving.changes import Changes
from zslserver.serving.encoding.encoders import LoadedEncoders
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry
from zslserver.store.database import Database
from zslserver.store.training.queue import JobQueue

log = logging.getLogger(__name__)

HEALTH_SECONDS = 1.0
_WATCH_SECONDS = 0.2
_KEY_SECONDS = 0.4
_ENCODER_SECONDS = 1.0
_TRAFFIC_SECONDS = 1.0
_TRIM_SECONDS = 5.0
_REFUSING_THREADS = 2
_SERVING_CONNECTIONS = 10
_OPTIONS = (
    *CHANNEL_OPTIONS,
    ("grpc.so_reuseport", 0),  # or a second server could share the port, and get some of the calls
    ("grpc.keepalive_time_ms", 60_000),  # ends the calls of a caller whose machine has vanished
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),  # by default, a caller that pings is soon cut off
    ("grpc.keepalive_permit_without_calls", 1),
    # What a call may send ahead of its handler. By default it grows to many MiB, which nothing would count.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 256 << 10),
    ("grpc.http2.max_frame_size", 256 << 10),
)


def serve(database: Database, options: ServerOptions) -> None:
    """Serve in this process alone, until SIGINT or SIGTERM."""
    signalled = processes.stop_signal()
    serving = ServingProcess(database, options, Changes())
    port = serving.add_grpc(str(options.listen))
    if http := listeners.http_listener(options):
        serving.add_http(http)
    stored = DatabaseMetrics(serving.database, serving.health)
    metrics = options.metrics_listen and serve_metrics(options.metrics_listen, serving.metrics, stored)
    housekeeping = Housekeeping(database, options, signalled)
    serving.start()
    listeners.print_ready(options, port, http, metrics)

    signalled.wait()
    serving.drain()
    housekeeping.stop()
    serving.finish()


class ServingProcess:
    def __init__(self, database: Database, options: ServerOptions, changes: Changes) -> None:
        threadpool_limits(1)  # BLAS threads would spin on the cores that calls need
        # Serving has connections of its own, so that it stays fresh even when every other one waits for a lock.
        self.database = Database(database.url, most_connections=_SERVING_CONNECTIONS)
        self.health = Health(self.database, writer=database)
        registry = Registry(self.database, Budget(options.model_memory << 20), options.device, changes)
        pinned = PinnedVersions(self.database, registry, lambda: self.health.database_is_up)
        encoders = LoadedEncoders(self.database, registry.budget, options.device, processes.usable_cores())
        queue, most_job_bytes = JobQueue(database), options.job_memory and options.job_memory << 20
        self._backend = Backend(database, registry, pinned, encoders, queue, most_job_bytes, threading.Event())
        self._keys = KeyRing(self.database) if options.require_keys else None
        self.metrics = ServingMetrics(registry)
        self._admission = Admission(self._keys, self.metrics.count_call if options.metrics_listen else None)
        self.metrics.lanes = list(self._admission.lanes.values())
        self._pause = Pause()
        # A call that is let in runs in its lane, so this pool only ever refuses.
        interceptors: list[grpc.ServerInterceptor] = [AdmissionInterceptor(self._admission, self._pause)]
        self._grpc = grpc.server(ThreadPoolExecutor(_REFUSING_THREADS), interceptors=interceptors, options=_OPTIONS)
        add_services(self._grpc, self._backend, self.health)
        self._http: HttpServer | None = None
        self._options, self._finished = options, threading.Event()
        self._stops: list[threading.Event] = []

    def add_grpc(self, target: str) -> int:
        """Return the port."""
        certificate = self._options.certificate
        try:
            if certificate is None:
                return int(self._grpc.add_insecure_port(target))
            credentials = grpc.ssl_server_credentials([(certificate.key.read_bytes(), certificate.chain.read_bytes())])
            return int(self._grpc.add_secure_port(target, credentials))
        except RuntimeError:
            raise listeners.cannot_listen(self._options.listen, "--listen") from None

    def add_http(self, listener: socket.socket, kind: type[HttpServer] = HttpServer) -> None:
        self._http = kind(listener, self._backend, self.health, self._admission, self._options)

    def start(self) -> None:
        backend, stopping = self._backend, self._backend.stopping
        backend.registry.catch_up_with_all()
        self.health.ping()
        repeat(backend.registry.catch_up_with_all, _WATCH_SECONDS, stopping, "following live versions")
        repeat(backend.pinned.catch_up, _WATCH_SECONDS, stopping, "following deleted versions")
        repeat(backend.encoders.catch_up, _ENCODER_SECONDS, stopping, "following encoders")
        repeat(partial(store_traffic, backend), _TRAFFIC_SECONDS, stopping, "storing sampled traffic")
        # This one goes on to the end, or the last calls would see an outage.
        repeat(self.health.ping, HEALTH_SECONDS, self._finished, "reaching the database")
        repeat(return_free_pages, _TRIM_SECONDS, stopping, "returning memory")
        unfinished = UnfinishedMessages(self._admission, lambda: backend.registry.budget.used_bytes)
        repeat(unfinished.check, CHECK_SECONDS, self._finished, "bounding unfinished messages")
        if self._keys is not None:
            repeat(self._keys.refresh, _KEY_SECONDS, stopping, "following API keys")
        gc.collect()
        gc.freeze()  # or each full collection would stop all calls while it scans every imported module
        backend.registry.catch_up_with_all()  # starting takes seconds, in which other servers go on
        self._grpc.start()
        if self._http:
            self._http.start()

    def drain(self) -> None:
        """Report that it is not ready, take new calls for a while, and then take no more."""
        self.health.ready = False
        log.info("stopping: no longer ready")
        time.sleep(self._options.drain_seconds)
        with self._pause.once_quiet():
            self._stops = [server.stop(self._options.grace_seconds) for server in (self._grpc, self._http) if server]
        self._backend.stopping.set()  # only now, or the watches that it ends would come straight back

    def finish(self) -> None:
        """After `drain`, wait for the open calls."""
        for stopped in self._stops:
            stopped.wait()
        self._finished.set()
        self.database.close()
