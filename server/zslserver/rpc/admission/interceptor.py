"""Admits or refuses each gRPC call before any of its messages is read, and turns its errors into status codes."""

import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from time import monotonic
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import ServicerContext, StatusCode

from zslapi.limits import MOST_OPEN_CALLS
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError, RefusalError
from zslserver.rpc.admission.addresses import address_of_peer
from zslserver.rpc.admission.lanes import Lane
from zslserver.rpc.admission.limits import SMALL_MESSAGE_BYTES
from zslserver.rpc.admission.pause import Pause
from zslserver.rpc.admission.policy import SMALL_KINDS, CallKind, policy_of
from zslserver.rpc.admission.rules import Admission
from zslserver.rpc.admission.shares import Holder
from zslserver.rpc.admission.tickets import Ticket
from zslserver.rpc.status import abort, status_of

Handler = Any  # a `grpc.RpcMethodHandler`, of any of the four shapes

_ticket: ContextVar[Ticket] = ContextVar("ticket")  # gRPC runs a call's interceptor and its handler in one context
_UNKNOWN_ADDRESS = ""  # gRPC tells it only to the handler


class AdmissionInterceptor(grpc.ServerInterceptor):
    def __init__(self, admission: Admission, pause: Pause) -> None:
        self._admission, self._pause = admission, pause
        self._methods: dict[str, _GuardedMethod] = {}

    def intercept_service(self, continuation: Callable[[Any], Handler], details: grpc.HandlerCallDetails) -> Handler:
        """gRPC calls this on its one polling thread, so it must never wait."""
        name = details.method
        if (method := self._methods.get(name)) is None:
            if (handler := continuation(details)) is None:
                return None
            method = self._methods[name] = _GuardedMethod(name, handler, self._admission, self._pause)
        authorization = _authorization(details.invocation_metadata)
        try:
            _ticket.set(self._admission.admit(method.policy, authorization, _UNKNOWN_ADDRESS))
        except RefusalError as refusal:
            return self._refusing(name, refusal)
        return method.handler

    def _refusing(self, name: str, refusal: RefusalError) -> Handler:
        def refuse(_: object, context: ServicerContext) -> None:
            if self._admission.on_end is not None:
                self._admission.on_end(name, status_of(refusal)[0], 0)
            abort(context, refusal)

        return grpc.stream_unary_rpc_method_handler(refuse)


class _GuardedMethod:
    """One RPC. It is served as if its requests were a stream, since only then can a silent caller be noticed.

    It exchanges plain bytes with gRPC, so as to count them. No variable keeps a message while a stream waits.
    """

    def __init__(self, name: str, inner: Handler, admission: Admission, pause: Pause) -> None:
        self._serve = inner.unary_unary or inner.stream_unary or inner.unary_stream or inner.stream_stream
        self.policy, self._name, self._admission, self._pause = policy_of(self._serve), name, admission, pause
        self._takes_stream = inner.request_streaming
        self._parse, self._serialize = inner.request_deserializer, inner.response_serializer
        # Asking for an address slows a one-row call, so it is put off until there is something to share.
        self._most_unknown = MOST_OPEN_CALLS // 4 if self.policy.kind == CallKind.CLASSIFICATION else 0
        streams = inner.response_streaming
        behaviour: Any = partial(self._replies if streams else self._reply)  # a bound method can take no attribute
        behaviour.experimental_thread_pool = admission.lanes[self.policy.kind]
        self.handler: Handler = (
            grpc.stream_stream_rpc_method_handler(behaviour, None, list.pop)
            if streams
            else grpc.stream_unary_rpc_method_handler(behaviour)
        )

    def _reply(self, requests: Iterator[bytes], context: ServicerContext) -> Any:
        started, ticket, is_unread = monotonic(), _ticket.get(), False
        try:
            reply = self._serialize(self._serve(self._begin(requests, context, ticket), context))
            if len(reply) > SMALL_MESSAGE_BYTES:  # it is counted until its caller has read it
                _identify(ticket, ticket.lane)
                ticket.hold_reply(len(reply), self.policy.is_write)
                ticket.waiting_since, is_unread = monotonic(), context.add_callback(ticket.close)
            return reply
        except grpc.RpcError as error:
            _forget(error)
            return b""
        except Exception as error:
            abort(context, error)
        finally:
            if not is_unread:
                ticket.close()
            self._end(context, started)

    def _replies(self, requests: Iterator[bytes], context: ServicerContext) -> Iterator[list[bytes]]:
        started, ticket = monotonic(), _ticket.get()
        try:
            replies = self._serve(self._begin(requests, context, ticket), context)
            kept_bytes = ticket.byte_count  # of a lone request
            for reply in map(self._in_a_list, replies):
                self._check_key_again(context)
                ticket.hold(kept_bytes + len(reply[0]))
                ticket.waiting_since = monotonic()
                yield reply
                ticket.waiting_since = math.inf
                if not context.is_active():
                    return
        except grpc.RpcError as error:
            _forget(error)
        except Exception as error:
            abort(context, error)
        finally:
            ticket.close()
            self._end(context, started)

    def _in_a_list(self, reply: Any) -> list[bytes]:
        """gRPC keeps each reply of a stream until it has the next. So it gets a list, which its serializer empties."""
        return [self._serialize(reply)]

    def _begin(self, requests: Iterator[bytes], context: ServicerContext, ticket: Ticket) -> Any:
        """Return the servicer's argument."""
        ticket.context = context
        if self._pause.is_on:
            self._pause.hold()
        if ticket.caller == _UNKNOWN_ADDRESS and ticket.lane.open_count > self._most_unknown:
            for other in ticket.lane.places.holders.copy():
                _identify(other, ticket.lane)
            ticket.take_place()
        if self._takes_stream:
            return iter(partial(self._next_of_stream, requests, context, ticket), None)
        if (request := self._next(requests, ticket)) is None:
            context.abort(StatusCode.INVALID_ARGUMENT, "the call ended without its request; send one message")
        return request

    def _next_of_stream(self, requests: Iterator[bytes], context: ServicerContext, ticket: Ticket) -> Any:
        ticket.hold(0)
        if (request := self._next(requests, ticket)) is not None:
            self._check_key_again(context)
        return request

    def _next(self, requests: Iterator[bytes], ticket: Ticket) -> Any:
        ticket.waiting_since, ticket.is_receiving = monotonic(), True
        try:
            data = next(requests, None)
        finally:
            ticket.waiting_since, ticket.is_receiving = math.inf, False
        if data is None:
            return None
        if len(data) > SMALL_MESSAGE_BYTES:
            if self.policy.kind in SMALL_KINDS:
                raise LimitError(f"the request is over {SMALL_MESSAGE_BYTES >> 10} KiB, this call's limit; shorten it")
            _identify(ticket, ticket.lane)
            ticket.hold(len(data))
        try:
            return self._parse(data)
        except DecodeError:
            raise InvalidInputError("the request is not this call's message; generate the client again") from None

    def _check_key_again(self, context: ServicerContext) -> None:
        """A stream ends at its first message after its key is revoked."""
        self._admission.checked_key(self.policy, _authorization(context.invocation_metadata()))

    def _end(self, context: Any, started: float) -> None:
        if self._admission.on_end is not None:
            code = context.code() or (StatusCode.OK if context.is_active() else StatusCode.CANCELLED)
            self._admission.on_end(self._name, code, monotonic() - started)


def _identify(call: Holder, lane: Lane) -> None:
    """Count a call with no key for its address, if its handler has begun."""
    if call.caller == _UNKNOWN_ADDRESS and (peer := getattr(getattr(call, "context", None), "peer", None)):
        call.caller = address_of_peer(peer())
        lane.places.recount(call)


def _forget(cancellation: grpc.RpcError) -> None:
    """gRPC keeps this error with its call, so its traceback would hold the messages until the next collection."""
    cancellation.__traceback__ = None


def _authorization(metadata: Any) -> str | None:
    for name, value in metadata:
        if name == "authorization" and isinstance(value, str):
            return value
    return None
