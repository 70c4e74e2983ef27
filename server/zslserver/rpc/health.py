"""The standard health service. Classifying needs no database, so it alone stays ready while the database is down."""

import threading
from collections.abc import Iterator

from grpc import ServicerContext
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthServicer

from zslserver.errors import NotFoundError, UnavailableError
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.service.health import Health

CLASSIFYING = ("zsl.v1.InferenceService", "inference.GRPCInferenceService")
MANAGING = (
    "zsl.v1.ClassifierService",
    "zsl.v1.EncoderService",
    "zsl.v1.JobService",
    "zsl.v1.ReviewService",
    "zsl.v1.VersionService",
)
_WATCH_SECONDS = 0.2


class HealthService(HealthServicer):  # type: ignore[misc]
    """gRPC's own servicer keeps every name that a caller has ever watched, and its watches outlast a stop."""

    def __init__(self, health: Health, stopping: threading.Event) -> None:
        self._health, self._stopping = health, stopping

    @rpc(None, CallKind.HEALTH)
    def Check(self, request: HealthCheckRequest, _: ServicerContext) -> HealthCheckResponse:
        reply = self._status(request.service)
        if reply.status == HealthCheckResponse.SERVICE_UNKNOWN:
            raise NotFoundError("there is no such service; leave the name empty to ask about the server")
        return reply

    @rpc(None, CallKind.HEALTH_WATCH)
    def Watch(self, request: HealthCheckRequest, context: ServicerContext) -> Iterator[HealthCheckResponse]:
        sent, is_last = None, False
        while context.is_active():
            if (reply := self._status(request.service)) != sent:
                yield (sent := reply)
            if is_last:
                raise UnavailableError("the server is stopping")
            is_last = self._stopping.wait(_WATCH_SECONDS)

    def _status(self, service: str) -> HealthCheckResponse:
        if service not in ("", *CLASSIFYING, *MANAGING):
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        serving = self._health.ready and (self._health.database_takes_writes or service not in MANAGING)
        return HealthCheckResponse(status="SERVING" if serving else "NOT_SERVING")
