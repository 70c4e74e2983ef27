"""Admits or refuses each gRPC call before any of its messages is read, and turns its errors into status codes."""

from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import Any

import grpc
from grpc import ServicerContext, StatusCode

from zslserver.errors import RefusalError
from zslserver.rpc.admission.policy import policy_of
from zslserver.rpc.admission.rules import Admission
from zslserver.rpc.status import abort, status_of

Handler = Any  # a `grpc.RpcMethodHandler`, of any of the four shapes


class AdmissionInterceptor(grpc.ServerInterceptor):
    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._methods: dict[str, _GuardedMethod] = {}

    def intercept_service(self, continuation: Callable[[Any], Handler], details: grpc.HandlerCallDetails) -> Handler:
        """gRPC calls this on its one polling thread, so it must never wait."""
        name = details.method
        if (method := self._methods.get(name)) is None:
            if (handler := continuation(details)) is None:
                return None
            method = self._methods[name] = _GuardedMethod(name, handler, self._admission)
        if refusal := self._admission.refusal(method.policy, _authorization(details.invocation_metadata)):
            return self._refusing(name, refusal)
        return method.handler

    def _refusing(self, name: str, refusal: RefusalError) -> Handler:
        def refuse(_: object, context: ServicerContext) -> None:
            if self._admission.on_end is not None:
                self._admission.on_end(name, status_of(refusal)[0], 0)
            abort(context, refusal)

        return grpc.stream_unary_rpc_method_handler(refuse)


class _GuardedMethod:
    """One RPC. It is served as if its requests were a stream, since only then can a silent caller be noticed."""

    def __init__(self, name: str, inner: Handler, admission: Admission) -> None:
        self._serve = inner.unary_unary or inner.stream_unary or inner.unary_stream or inner.stream_stream
        self.policy = policy_of(self._serve)
        self.lane, self._name, self._admission = admission.lanes[self.policy.kind], name, admission
        self._takes_stream = inner.request_streaming
        streams = inner.response_streaming
        behaviour: Any = partial(self._replies if streams else self._reply)  # a bound method can take no attribute
        behaviour.experimental_thread_pool = self.lane
        make = grpc.stream_stream_rpc_method_handler if streams else grpc.stream_unary_rpc_method_handler
        self.handler: Handler = make(behaviour, inner.request_deserializer, inner.response_serializer)

    def _reply(self, requests: Iterator[Any], context: ServicerContext) -> Any:
        started = monotonic()
        try:
            return self._serve(self._argument(requests, context), context)
        except Exception as error:
            abort(context, error)
        finally:
            self._end(context, started)

    def _replies(self, requests: Iterator[Any], context: ServicerContext) -> Iterator[Any]:
        started, waiting = monotonic(), self.lane.waiting
        try:
            for reply in self._serve(self._argument(requests, context), context):
                self._check_key_again(context)
                waiting[context] = monotonic()
                yield reply
                waiting.pop(context, None)
                if not context.is_active():
                    return
        except Exception as error:
            abort(context, error)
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
            self._check_key_again(context)
            yield request

    def _next(self, requests: Iterator[Any], context: ServicerContext) -> Any:
        self.lane.waiting[context] = monotonic()
        try:
            return next(requests, None)
        finally:
            self.lane.waiting.pop(context, None)

    def _check_key_again(self, context: ServicerContext) -> None:
        """A stream ends at its first message after its key is revoked."""
        if refusal := self._admission.key_refusal(self.policy, _authorization(context.invocation_metadata())):
            raise refusal

    def _end(self, context: Any, started: float) -> None:
        if self._admission.on_end is not None:
            code = context.code() or (StatusCode.OK if context.is_active() else StatusCode.CANCELLED)
            self._admission.on_end(self._name, code, monotonic() - started)


def _authorization(metadata: Any) -> str | None:
    for name, value in metadata:
        if name == "authorization" and isinstance(value, str):
            return value
    return None
