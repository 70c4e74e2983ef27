"""The routes that tell of the server itself. They need no key."""

import msgspec
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from zslserver.http.call import Call
from zslserver.http.replies import Reply
from zslserver.http.routes.openapi import document
from zslserver.rpc.health import HealthService


async def description(_: Call) -> Reply:
    return Reply(document())


async def health(service: HealthService, call: Call) -> Reply:
    status = service.Check(HealthCheckRequest(service=call.query.get("service", [""])[-1]), call.context).status
    body = msgspec.json.encode({"status": HealthCheckResponse.ServingStatus.Name(status)})
    return Reply(body, 200 if status == HealthCheckResponse.SERVING else 503)
