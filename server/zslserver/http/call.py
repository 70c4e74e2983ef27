"""One request as a route sees it, and what a route declares about itself."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from time import monotonic
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qs

from grpc import StatusCode

from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.http.connection import Connection
from zslserver.http.limits import BODY_BYTES
from zslserver.http.replies import HttpError, Reply
from zslserver.rpc.admission.policy import Policy
from zslserver.rpc.admission.tickets import Ticket

Result = TypeVar("Result")
Message = dict[str, Any]  # of ASGI

_QUICK_BODY_BYTES = 128 << 10  # parsing this much takes about as long as handing it to a thread and back


class Call:
    __slots__ = ("_on_thread", "_receive", "_scope", "connection", "headers", "name", "ticket")
    ticket: Ticket  # set once the call has been let in
    name: str  # the classifier that its path names, if any

    def __init__(self, scope: Message, receive: Callable[[], Awaitable[Message]]) -> None:
        self._scope, self._receive = scope, receive
        self.connection: Connection = scope["state"]["connection"]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self._on_thread: Future[Any] | None = None

    @property
    def context(self) -> Any:
        """For a servicer, which may ask it whether the caller is still there."""
        return self.connection

    @property
    def media_type(self) -> bytes:
        return self.headers.get(b"content-type", b"").partition(b";")[0].rstrip().lower()

    @property
    def query(self) -> dict[str, list[str]]:
        if not (text := self._scope["query_string"]):
            return {}
        try:
            return parse_qs(text.decode(), keep_blank_values=True, errors="strict")
        except UnicodeError:
            raise InvalidInputError("the query string is not UTF-8; percent-encode its text as UTF-8") from None

    async def body(self) -> bytes:
        if (encoding := self.headers.get(b"content-encoding", b"identity")).lower() != b"identity":
            message = f"Content-Encoding is {quoted(encoding.decode('latin-1'))}; send the body uncompressed"
            raise HttpError(415, StatusCode.UNIMPLEMENTED, message, (b"accept-encoding", b"identity"))
        declared, pieces, size = self.headers.get(b"content-length", b"").lstrip(b"0"), [], 0
        self.ticket.waiting_since = monotonic()
        try:
            while max(size, int(declared or 0)) <= BODY_BYTES:
                message_in = await self._receive()
                if "body" not in message_in:
                    raise asyncio.CancelledError  # the caller has left
                pieces.append(message_in["body"])
                size += len(pieces[-1])
                self.ticket.hold(size)
                if size >> 20 > (size - len(pieces[-1])) >> 20:  # one that has sent another MiB is not idle
                    self.ticket.waiting_since = monotonic()
                if not message_in["more_body"] and size <= BODY_BYTES:
                    self.connection.flow.resume_reading()  # or a caller that hangs up would go unnoticed
                    return b"".join(pieces)
        finally:
            self.ticket.waiting_since = math.inf
        raise LimitError(f"the body is over {BODY_BYTES >> 20} MiB; send less in each call")

    async def parsed(self, parse: Callable[[bytes], Result], body: bytes) -> Result:
        return parse(body) if len(body) <= _QUICK_BODY_BYTES else await self.on_thread(lambda: parse(body))

    async def on_thread(self, function: Callable[[], Result]) -> Result:
        """Run what may block on a thread of this call's lane, as a gRPC call would be."""
        self._on_thread = future = self.ticket.lane.start(function)
        try:
            return await asyncio.wrap_future(future)
        finally:
            if future.done():
                self._on_thread = None

    def end(self) -> None:
        """If its caller has left while a thread works for it, it keeps its place until that is done."""
        if self._on_thread is None:
            self.ticket.close()
        else:
            ticket = self.ticket
            self._on_thread.add_done_callback(lambda _: ticket.close())


class Route(NamedTuple):
    path: str  # with any name left as `{name}`; the metrics have it as the method
    method: str
    policy: Policy
    answer: Callable[[Call], Awaitable[Reply]]
    refuse: Callable[[Call, HttpError], Reply] = lambda _, error: error.reply()


def unsupported_type(media_type: bytes, cure: str) -> HttpError:
    message = f"Content-Type is {quoted(media_type.decode('latin-1'))}; {cure}"
    return HttpError(415, StatusCode.INVALID_ARGUMENT, message)
