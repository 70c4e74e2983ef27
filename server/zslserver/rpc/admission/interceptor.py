"""Admits or refuses each call before any of its messages is read."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import Any

import grpc
from grpc import ServicerContext, StatusCode

from zslapi.limits import MOST_OPEN_CALLS, RETRY_HINT
from zslserver.rpc.admission import access
from zslserver.rpc.admission.access import KeyRing, Refusal
from zslserver.rpc.admission.lanes import Lane

Handler = Any  # a `grpc.RpcMethodHandler`, of any of the four shapes
OnEnd = Callable[[str, StatusCode, float], None]  # a call's method, outcome and seconds

_RETRY_MILLISECONDS = "200"
_LANES = ("classification", "classification stream", "management", "transfer", "watch", "health", "health watch")
_RUNNERS = {"classification": max(os.cpu_count() or 0, 2)}


class Door(grpc.ServerInterceptor):
    def __init__(self, keys: KeyRing | None, on_end: OnEnd | None) -> None:
        self.lanes = {name: Lane(name, _RUNNERS.get(name, sys.maxsize)) for name in _LANES}
        self._keys, self._on_end = keys, on_end
        self._entrances: dict[str, _Entrance] = {}

    def intercept_service(self, continuation: Callable[[Any], Handler], details: grpc.HandlerCallDetails) -> Handler:
        """gRPC calls this on its one polling thread, so it must never wait."""
        method = details.method
        if (entrance := self._entrances.get(method)) is None:
            if (handler := continuation(details)) is None:
                return None
            lane = self.lanes[_lane_of(method, handler.request_streaming or handler.response_streaming)]
            entrance = self._entrances[method] = _Entrance(method, handler, lane, self._keys, self._on_end)
        if refusal := entrance.refusal(details.invocation_metadata):
            return self._refusing(method, refusal)
        if not entrance.lane.makes_room():
            message = f"the server has {MOST_OPEN_CALLS} {entrance.lane.name} calls open; try again, or add a server"
            return self._refusing(method, Refusal(StatusCode.RESOURCE_EXHAUSTED, message))
        return entrance.handler

    def _refusing(self, method: str, refusal: Refusal) -> Handler:
        def refuse(_: object, context: ServicerContext) -> None:
            if self._on_end is not None:
                self._on_end(method, refusal.code, 0)
            if refusal.code == StatusCode.RESOURCE_EXHAUSTED:
                context.set_trailing_metadata(((RETRY_HINT, _RETRY_MILLISECONDS),))
            context.abort(*refusal)

        return grpc.stream_unary_rpc_method_handler(refuse)


class _Entrance:
    """One RPC. It is served as if its requests were a stream, since only then can a silent caller be noticed."""

    def __init__(self, method: str, inner: Handler, lane: Lane, keys: KeyRing | None, on_end: OnEnd | None) -> None:
        self.lane, self._method, self._on_end = lane, method, on_end
        self._role, self._keys = access.role_needed(method), keys
        self._takes_stream = inner.request_streaming
        self._serve = inner.unary_unary or inner.stream_unary or inner.unary_stream or inner.stream_stream
        behaviour: Any = partial(self._replies if inner.response_streaming else self._reply)
        behaviour.experimental_thread_pool = lane
        make = (
            grpc.stream_stream_rpc_method_handler if inner.response_streaming else grpc.stream_unary_rpc_method_handler
        )
        self.handler: Handler = make(behaviour, inner.request_deserializer, inner.response_serializer)

    def refusal(self, metadata: Any) -> Refusal | None:
        if self._keys is None or self._role is None:
            return None
        return self._keys.refusal(access.digest_in(metadata), self._role)

    def _reply(self, requests: Iterator[Any], context: ServicerContext) -> Any:
        started = monotonic()
        try:
            return self._serve(self._argument(requests, context), context)
        finally:
            self._end(context, started)

    def _replies(self, requests: Iterator[Any], context: ServicerContext) -> Iterator[Any]:
        started, waiting = monotonic(), self.lane.waiting
        try:
            for reply in self._serve(self._argument(requests, context), context):
                self._check_again(context)
                waiting[context] = monotonic()
                yield reply
                waiting.pop(context, None)
                if not context.is_active():
                    return
        finally:
            waiting.pop(context, None)
            self._end(context, started)

    def _argument(self, requests: Iterator[Any], context: ServicerContext) -> Any:
        if self._takes_stream:
            return self._stream(requests, context)
        if (request := self._next(requests, context)) is None:
            context.abort(StatusCode.INVALID_ARGUMENT, "the call ended without its request; send one message")
        return request

    def _stream(self, requests: Iterator[Any], context: ServicerContext) -> Iterator[Any]:
        while (request := self._next(requests, context)) is not None:
            self._check_again(context)
            yield request

    def _next(self, requests: Iterator[Any], context: ServicerContext) -> Any:
        self.lane.waiting[context] = monotonic()
        try:
            return next(requests, None)
        finally:
            self.lane.waiting.pop(context, None)

    def _check_again(self, context: ServicerContext) -> None:
        """A stream ends at its first message after its key is revoked."""
        if refusal := self.refusal(context.invocation_metadata()):
            context.abort(*refusal)

    def _end(self, context: Any, started: float) -> None:
        if self._on_end is not None:
            code = context.code() or (StatusCode.OK if context.is_active() else StatusCode.CANCELLED)
            self._on_end(self._method, code, monotonic() - started)


def _lane_of(method: str, streams: bool) -> str:
    if method.startswith(access.HEALTH):
        return "health watch" if streams else "health"
    if method.startswith(access.INFERENCE):
        return "classification stream" if streams else "classification"
    if method.endswith("/WatchJob"):
        return "watch"
    return "transfer" if streams else "management"
