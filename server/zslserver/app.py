"""Puts the serving process together, and takes it apart again."""

import logging
import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from threadpoolctl import threadpool_limits

from zslapi.limits import CHANNEL_OPTIONS
from zslserver.background import repeat
from zslserver.errors import UnavailableError
from zslserver.http.server import HttpServer
from zslserver.jobs.embedded import EmbeddedWorkers
from zslserver.memory import return_free_pages
from zslserver.monitoring import MetricsCollector
from zslserver.options import Address, ServerOptions
from zslserver.rpc.admission.interceptor import AdmissionInterceptor
from zslserver.rpc.admission.rules import Admission
from zslserver.rpc.services import add_services
from zslserver.service.backend import Backend
from zslserver.service.health import Health
from zslserver.service.keys import KeyRing
from zslserver.serving.budget import Budget
from zslserver.serving.encoders import LoadedEncoders
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry
from zslserver.store.database import Database
from zslserver.store.sweeper import sweep
from zslserver.store.training.queue import JobQueue

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.2
_KEY_SECONDS = 0.4
_HEALTH_SECONDS = 1.0
_ENCODER_SECONDS = 1.0
_SWEEP_SECONDS = 5.0
_RESTART_SECONDS = 2.0
_REFUSING_THREADS = 2
_SERVING_CONNECTIONS = 10
_OPTIONS = (
    *CHANNEL_OPTIONS,
    ("grpc.so_reuseport", 0),  # or a second server could share the port, and get some of the calls
    ("grpc.keepalive_time_ms", 60_000),  # ends the calls of a caller whose machine has vanished
)


def serve(database: Database, options: ServerOptions) -> None:
    """Serve until SIGINT or SIGTERM."""
    signalled, stopping, drained = threading.Event(), threading.Event(), threading.Event()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: signalled.set())
    threadpool_limits(1)  # BLAS threads would spin on the cores that calls need
    # Serving has connections of its own, so that it stays fresh even when every other one waits for a lock.
    serving_database = Database(database.url, most_connections=_SERVING_CONNECTIONS)
    health = Health(serving_database)
    registry = Registry(serving_database, Budget(options.model_memory << 20), options.device)
    pinned = PinnedVersions(serving_database, registry, lambda: health.database_is_up)
    encoders = LoadedEncoders(serving_database, registry.budget, options.device, os.cpu_count() or 1)
    backend = Backend(database, registry, pinned, encoders, JobQueue(database), options.job_memory << 20, stopping)
    keys = KeyRing(serving_database) if options.require_keys else None
    metrics = MetricsCollector(serving_database, registry, health)
    admission = Admission(keys, metrics.count_call if options.metrics_listen else None)
    # A call that is let in runs in its lane, so this pool only ever refuses.
    interceptors = [AdmissionInterceptor(admission)]
    server = grpc.server(ThreadPoolExecutor(_REFUSING_THREADS), interceptors=interceptors, options=_OPTIONS)
    add_services(server, backend, health)
    address = _bind(server, options)
    listener = _bind_http(options)
    http = listener and HttpServer(listener, backend, health, admission, options)
    if options.metrics_listen:
        print(f"metrics on {metrics.listen(options.metrics_listen, admission.lanes.values())}", flush=True)

    workers = EmbeddedWorkers(database.url, options.workers)
    registry.catch_up_with_all()
    health.ping()
    repeat(registry.catch_up_with_all, _WATCH_SECONDS, stopping, "following live versions")
    repeat(pinned.forget_deleted, _WATCH_SECONDS, stopping, "following deleted versions")
    repeat(encoders.catch_up, _ENCODER_SECONDS, stopping, "following encoders")
    repeat(health.ping, _HEALTH_SECONDS, drained, "reaching the database")  # or the last calls would see an outage
    repeat(partial(sweep, database), _SWEEP_SECONDS, stopping, "sweeping")
    repeat(return_free_pages, _SWEEP_SECONDS, stopping, "returning memory")
    if keys is not None:
        repeat(keys.refresh, _KEY_SECONDS, stopping, "following API keys")
    restarting = repeat(workers.replace_the_dead, _RESTART_SECONDS, signalled, "restarting workers")
    server.start()
    if http:
        http.start()
    print(f"listening on {address}", flush=True)

    signalled.wait()
    health.ready = False
    log.info("stopping: no longer ready")
    time.sleep(options.drain_seconds)
    stopping.set()
    stopped = server.stop(options.grace_seconds)
    stopped_http = http and http.stop(options.grace_seconds)
    restarting.join()
    workers.stop()
    stopped.wait()
    if stopped_http:
        stopped_http.wait()
    drained.set()
    serving_database.close()
    database.close()


def _bind_http(options: ServerOptions) -> socket.socket | None:
    if (listen := options.http_listen) is None:
        return None
    host = listen.host.strip("[]")
    try:
        listener = socket.create_server((host, listen.port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        problem = f"cannot listen on {listen}; stop what is using it, or change --http-listen"
        if not options.http_is_default:
            raise UnavailableError(problem) from None
        log.warning("serving gRPC alone, because HTTP %s", problem)
        return None
    print(f"http on {Address(listen.host, listener.getsockname()[1])}", flush=True)
    return listener


def _bind(server: grpc.Server, options: ServerOptions) -> Address:
    listen, certificate = options.listen, options.certificate
    try:
        if certificate is None:
            return Address(listen.host, server.add_insecure_port(str(listen)))
        credentials = grpc.ssl_server_credentials([(certificate.key.read_bytes(), certificate.chain.read_bytes())])
        return Address(listen.host, server.add_secure_port(str(listen), credentials))
    except RuntimeError:
        raise UnavailableError(f"cannot listen on {listen}; stop what is using it, or change --listen") from None
