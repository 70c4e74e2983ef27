"""The standard health service. Classifying needs no database, so it alone stays ready while that is away."""

from time import monotonic

from grpc_health.v1.health import HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckResponse

from zslserver.store.database import Database

CLASSIFYING = ("zsl.v1.InferenceService", "inference.GRPCInferenceService")
MANAGING = ("zsl.v1.ClassifierService", "zsl.v1.JobService", "zsl.v1.VersionService")
_SILENT_SECONDS = 3.0


class Health:
    def __init__(self, database: Database) -> None:
        self.servicer = HealthServicer()
        self.ready = self.database_is_up = True
        self._database, self._answered_at = database, monotonic()
        for service in (*CLASSIFYING, *MANAGING):
            self.servicer.set(service, HealthCheckResponse.SERVING)

    def ping(self) -> None:
        self._database.ping()
        self._answered_at = monotonic()

    def judge(self) -> None:
        """Run it apart from `ping`, which hangs when the database does."""
        is_up = monotonic() - self._answered_at < _SILENT_SECONDS
        if is_up != self.database_is_up:
            self.database_is_up = is_up
            for service in MANAGING:
                self.servicer.set(service, HealthCheckResponse.SERVING if is_up else HealthCheckResponse.NOT_SERVING)

    def drop_readiness(self) -> None:
        self.ready = False
        self.servicer.enter_graceful_shutdown()
