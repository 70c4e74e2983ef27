"""Calls on either port of either server. The SDK is left out, since its retries would hide what a server answered."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, IncompleteRead
from random import Random
from typing import Any

import grpc
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from benchmarks.soak.fleet import Fleet, Member
from benchmarks.soak.tally import BreachError, Tally, expect
from zslapi.v1 import classifiers_pb2, inference_pb2, jobs_pb2, versions_pb2

_METHODS = {
    method.name: method
    for module in (classifiers_pb2, inference_pb2, jobs_pb2, versions_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
_CALL_SECONDS = 60
_RETRYING_SECONDS = 180
_RETRIED = ("UNAVAILABLE", "CANCELLED")  # by the SDK; any other code would reach its user
_REFUSALS = ("INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "FAILED_PRECONDITION", "ABORTED")


class RefusalError(BreachError):
    """It is a breach unless the caller foresaw it."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


class Caller:
    def __init__(self, fleet: Fleet, tally: Tally, seed: str) -> None:
        self._fleet, self._tally, self._random = fleet, tally, Random(seed)
        self.last_server: Member | None = None

    def call(
        self,
        name: str,
        /,
        *requests: dict[str, Any],
        server: Member | None = None,
        on_doubt: Callable[[], object] = lambda: None,
    ) -> Any:
        """Repeat it until it is answered or refused. `on_doubt` runs after each try whose outcome is unknown."""
        method, deadline, avoided = _METHODS[name], time.monotonic() + _RETRYING_SECONDS, None
        messages = [message_factory.GetMessageClass(method.input_type)(**fields) for fields in requests]
        while True:
            with self._fleet.server(self._random, server, avoided) as chosen:
                port = "gRPC" if method.client_streaming or self._random.random() < 0.5 else "HTTP"
                self._tally.count(f"calls over {port}")
                self.last_server, started = chosen, time.monotonic()
                try:
                    return (_over_grpc if port == "gRPC" else _over_http)(chosen, method, messages)
                except RefusalError as error:
                    if error.code in _REFUSALS:
                        error.args = (f"{name} over {port} was refused with {error}",)
                        raise
                    self._tally.count(f"calls repeated after {error.code}")
                    if error.code not in _RETRIED or not (chosen.signal or self._fleet.had_outage_since(started)):
                        state = f", after signal {chosen.signal}" if chosen.signal else ""
                        self._tally.breach(f"{name} over {port} failed on {chosen.name}{state}: {error}")
            expect(time.monotonic() < deadline, f"{name} found no server to answer it")
            server, avoided = None, chosen
            time.sleep(0.1)
            on_doubt()

    def listed(self, name: str, field: str, **request: Any) -> Iterator[Any]:
        """Each page may come from another server."""
        request["page_size"] = self._random.choice((0, 70))
        while True:
            page = self.call(name, request)
            yield from getattr(page, field)
            if not page.next_page_token:
                return
            request["page_token"] = page.next_page_token


def _path_of(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


def _over_grpc(server: Member, method: MethodDescriptor, messages: list[Message]) -> Message:
    encoded = [message.SerializeToString() for message in messages]
    kind: Any = server.channel.stream_unary if method.client_streaming else server.channel.unary_unary
    try:
        reply = kind(_path_of(method))(iter(encoded) if method.client_streaming else encoded[0], timeout=_CALL_SECONDS)
    except grpc.RpcError as error:
        raise RefusalError(error.code().name, error.details() or "") from None
    return message_factory.GetMessageClass(method.output_type).FromString(reply)


def _over_http(server: Member, method: MethodDescriptor, messages: list[Message]) -> Message:
    body = json.dumps(json_format.MessageToDict(messages[0])).encode()
    try:
        with closing(HTTPConnection(server.http_address, timeout=_CALL_SECONDS)) as connection:
            connection.request("POST", _path_of(method), body, {"content-type": "application/json"})
            response = connection.getresponse()
            reply = json.loads(response.read())
    except (OSError, HTTPException, json.JSONDecodeError) as error:
        raise RefusalError(
            "UNAVAILABLE" if isinstance(error, ConnectionError | IncompleteRead) else "UNKNOWN", repr(error)
        ) from None
    if response.status != 200:
        raise RefusalError(reply["code"].upper(), reply["message"])
    return json_format.ParseDict(reply, message_factory.GetMessageClass(method.output_type)())
