"""The list of services. One that is in `ZSL_SERVICES` is served on both ports."""

from collections.abc import Callable
from typing import Any

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_health.v1.health import SERVICE_NAME as HEALTH_SERVICE

from zslapi.v1 import (
    classifiers_pb2_grpc,
    encoders_pb2_grpc,
    inference_pb2_grpc,
    jobs_pb2_grpc,
    review_pb2_grpc,
    versions_pb2_grpc,
)
from zslserver.rpc.classifiers import ClassifierService
from zslserver.rpc.encoders import EncoderService
from zslserver.rpc.health import CLASSIFYING, MANAGING, HealthService
from zslserver.rpc.inference import InferenceService
from zslserver.rpc.jobs import JobService
from zslserver.rpc.open_inference.service import OpenInferenceService
from zslserver.rpc.reflection import enable_reflection
from zslserver.rpc.review import ReviewService
from zslserver.rpc.versions import VersionService
from zslserver.service.backend import Backend
from zslserver.service.health import Health

# Each servicer's class, which has the name of its service in zsl.v1, and the function that adds it to a gRPC server.
ZSL_SERVICES: dict[type, Callable[[Any, grpc.Server], None]] = {
    ClassifierService: classifiers_pb2_grpc.add_ClassifierServiceServicer_to_server,
    EncoderService: encoders_pb2_grpc.add_EncoderServiceServicer_to_server,
    InferenceService: inference_pb2_grpc.add_InferenceServiceServicer_to_server,
    JobService: jobs_pb2_grpc.add_JobServiceServicer_to_server,
    ReviewService: review_pb2_grpc.add_ReviewServiceServicer_to_server,
    VersionService: versions_pb2_grpc.add_VersionServiceServicer_to_server,
}


def add_services(server: grpc.Server, backend: Backend, health: Health) -> None:
    for servicer_class, add in ZSL_SERVICES.items():
        add(servicer_class(backend), server)
    OpenInferenceService(backend, health).add_to(server)
    health_pb2_grpc.add_HealthServicer_to_server(HealthService(health, backend.stopping), server)
    enable_reflection([*MANAGING, *CLASSIFYING, HEALTH_SERVICE], server)
