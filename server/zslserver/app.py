"""Puts the serving process together, and takes it apart again."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from threadpoolctl import threadpool_limits

from zslapi.limits import CHANNEL_OPTIONS, MOST_OPEN_CALLS
from zslapi.v1 import classifiers_pb2_grpc, inference_pb2_grpc, jobs_pb2_grpc, versions_pb2_grpc
from zslserver.background import repeat
from zslserver.errors import UnavailableError
from zslserver.jobs.embedded import EmbeddedWorkers
from zslserver.jobs.queue import JobQueue
from zslserver.memory import return_free_pages
from zslserver.rpc.classifiers import ClassifierService
from zslserver.rpc.inference import InferenceService
from zslserver.rpc.jobs import JobService
from zslserver.rpc.versions import VersionService
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry
from zslserver.store.database import Database
from zslserver.store.sweeper import sweep

_SERVICES = [f"zsl.v1.{name}Service" for name in ("Classifier", "Job", "Version", "Inference")]
_GRACE_SECONDS = 10
_WATCH_SECONDS = 0.2
_SWEEP_SECONDS = 5.0
_RESTART_SECONDS = 2.0


def serve(database: Database, host: str, port: int, worker_count: int) -> None:
    """Serve until SIGINT or SIGTERM."""
    stopping = threading.Event()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: stopping.set())
    threadpool_limits(1)  # BLAS threads would spin on the cores that calls need
    registry = Registry(database)
    pinned = PinnedVersions(database, registry)
    server, health_service = _grpc_server(database, registry, pinned, stopping)
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise UnavailableError(f"cannot listen on {host}:{port}; stop what is using it, or change --listen") from None

    workers = EmbeddedWorkers(database.url, worker_count)
    registry.catch_up_with_all()
    repeat(registry.catch_up_with_all, _WATCH_SECONDS, stopping, "following live versions")
    repeat(pinned.forget_deleted, _WATCH_SECONDS, stopping, "following deleted versions")
    repeat(partial(sweep, database), _SWEEP_SECONDS, stopping, "sweeping")
    repeat(return_free_pages, _SWEEP_SECONDS, stopping, "returning memory")
    restarting = repeat(workers.replace_the_dead, _RESTART_SECONDS, stopping, "restarting workers")
    server.start()
    print(f"listening on {host}:{port}", flush=True)

    stopping.wait()
    health_service.enter_graceful_shutdown()
    stopped = server.stop(_GRACE_SECONDS)
    restarting.join()
    workers.stop()
    stopped.wait()
    database.close()


def _grpc_server(
    database: Database, registry: Registry, pinned: PinnedVersions, stopping: threading.Event
) -> tuple[grpc.Server, health.HealthServicer]:
    # Left alone, gRPC lets a second server share the port, and each gets some of the calls.
    options = [*CHANNEL_OPTIONS, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(MOST_OPEN_CALLS), options=options, maximum_concurrent_rpcs=MOST_OPEN_CALLS)
    queue = JobQueue(database)
    classifier_service = ClassifierService(database, registry, pinned, queue)
    classifiers_pb2_grpc.add_ClassifierServiceServicer_to_server(classifier_service, server)
    jobs_pb2_grpc.add_JobServiceServicer_to_server(JobService(database, registry, queue, stopping), server)
    versions_pb2_grpc.add_VersionServiceServicer_to_server(VersionService(database, registry, pinned), server)
    inference_pb2_grpc.add_InferenceServiceServicer_to_server(InferenceService(pinned), server)
    health_service = health.HealthServicer()
    for service in _SERVICES:
        health_service.set(service, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection([*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return server, health_service
