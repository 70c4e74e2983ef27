"""The standard health service. Classifying needs no database, so it alone stays ready while that is away."""

import threading
from collections.abc import Iterator
from time import monotonic

from grpc import ServicerContext, StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthServicer

from zslserver.store.database import Database

CLASSIFYING = ("zsl.v1.InferenceService", "inference.GRPCInferenceService")
MANAGING = ("zsl.v1.ClassifierService", "zsl.v1.JobService", "zsl.v1.VersionService")
_SILENT_SECONDS = 3.0
_WATCH_SECONDS = 0.2


class Health(HealthServicer):  # type: ignore[misc]
    """gRPC's own servicer keeps every name that a caller has ever watched, and its watches outlast a stop."""

    def __init__(self, database: Database, stopping: threading.Event) -> None:
        self.ready = self.database_is_up = True
        self._database, self._stopping, self._answered_at = database, stopping, monotonic()

    def ping(self) -> None:
        self._database.ping()
        self._answered_at = monotonic()

    def judge(self) -> None:
        """Run it apart from `ping`, which hangs when the database does."""
        self.database_is_up = monotonic() - self._answered_at < _SILENT_SECONDS

    def Check(self, request: HealthCheckRequest, context: ServicerContext) -> HealthCheckResponse:
        reply = self._status(request.service)
        if reply.status == HealthCheckResponse.SERVICE_UNKNOWN:
            context.abort(
                StatusCode.NOT_FOUND, "there is no such service; leave the name empty to ask about the server"
            )
        return reply

    def Watch(self, request: HealthCheckRequest, context: ServicerContext) -> Iterator[HealthCheckResponse]:
        sent, is_last = None, False
        while context.is_active():
            if (reply := self._status(request.service)) != sent:
                yield (sent := reply)
            if is_last:
                context.abort(StatusCode.UNAVAILABLE, "the server is stopping")
            is_last = self._stopping.wait(_WATCH_SECONDS)

    def _status(self, service: str) -> HealthCheckResponse:
        if service not in ("", *CLASSIFYING, *MANAGING):
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        serving = self.ready and (self.database_is_up or service not in MANAGING)
        return HealthCheckResponse(status="SERVING" if serving else "NOT_SERVING")
