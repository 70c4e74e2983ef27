"""The ASGI application: admits or refuses each call before its body is read, and sends what its route answers."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from grpc import StatusCode

from zslserver.errors import UnavailableError
from zslserver.http.browsers import BrowserRules
from zslserver.http.call import Call, Message, Route
from zslserver.http.replies import Header, HttpError, Reply, http_error_of
from zslserver.http.routes import Router
from zslserver.rpc.admission.policy import CallKind
from zslserver.rpc.admission.rules import Admission

Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_PIECE_BYTES = 64 << 10
_DISCARD_SECONDS = 10
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")  # errors quote what the caller sent


class Application:
    def __init__(self, router: Router, admission: Admission, browsers: BrowserRules) -> None:
        self._router, self._admission, self._browsers = router, admission, browsers

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        call, route, started = Call(scope, receive), None, monotonic()
        try:
            if scope["method"] == "OPTIONS" and b"origin" in call.headers:
                return await self._send_at_once(self._browsers.preflight(call.headers), call, receive, send)
            route, call.name = self._router.find(scope["raw_path"])
            self._admit(call, route, scope["method"])
        except Exception as error:
            refusal = http_error_of(error)
            if route is not None and self._admission.on_end is not None:
                self._admission.on_end(route.path, refusal.code, 0)
            reply = refusal.reply() if route is None else route.refuse(call, refusal)
            return await self._send_at_once(reply, call, receive, send)

        try:
            reply, code = await self._answer(call, route)
            if self._admission.on_end is not None:
                self._admission.on_end(route.path, code, monotonic() - started)
            if len(reply.body) > _PIECE_BYTES and not call.connection.awaits_body:
                return await self._send_in_pieces(reply, call, send)
        finally:
            call.end()
        return await self._send_at_once(reply, call, receive, send)

    def _admit(self, call: Call, route: Route, method: str) -> None:
        if route.policy.kind != CallKind.HEALTH:  # a probe may know the server by any name, and learns nothing else
            self._browsers.check(call.headers)
        if method != route.method and (method, route.method) != ("HEAD", "GET"):
            allowed = (b"allow", route.method.encode())
            raise HttpError(405, StatusCode.UNIMPLEMENTED, f"the method is {method}; use {route.method}", allowed)
        authorization = call.headers.get(b"authorization", b"").decode("latin-1")
        call.ticket = self._admission.admit(route.policy, authorization, call.connection.address)
        call.ticket.context = call.connection

    async def _answer(self, call: Call, route: Route) -> tuple[Reply, StatusCode]:
        call.connection.answering = asyncio.current_task()
        try:
            reply = await route.answer(call)
            call.ticket.hold_reply(len(reply.body), route.policy.is_write)
            return reply, StatusCode.OK
        except asyncio.CancelledError:
            if not call.connection.is_open:
                return Reply(b""), StatusCode.CANCELLED
            refusal = http_error_of(UnavailableError("the server is stopping; try again"))  # its grace period is over
        except Exception as error:
            refusal = http_error_of(error)
            error.__traceback__ = error.__context__ = None  # or a cycle would hold the body until the next collection
        finally:
            call.connection.answering = None
        return route.refuse(call, refusal), refusal.code

    async def _send_at_once(self, reply: Reply, call: Call, receive: Receive, send: Send) -> None:
        if not call.connection.awaits_body:
            await send(self._head(reply, call))
            await send({"type": "http.response.body", "body": reply.body})
            return
        # Many clients read nothing until they have sent their whole body, and closing on them would lose the reply.
        await send(self._head(reply, call, (b"connection", b"close")))
        await send({"type": "http.response.body", "body": reply.body, "more_body": True})
        with suppress(TimeoutError, asyncio.CancelledError):
            async with asyncio.timeout(_DISCARD_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})

    async def _send_in_pieces(self, reply: Reply, call: Call, send: Send) -> None:
        """The call keeps its place until its reply has been read, which bounds the memory of unread replies."""
        body, connection = reply.body, call.connection
        call.ticket.waiting_since = monotonic()
        try:
            await send(self._head(reply, call))
            for start in range(0, len(body), _PIECE_BYTES):
                end = start + _PIECE_BYTES
                await send({"type": "http.response.body", "body": body[start:end], "more_body": end < len(body)})
                connection.moved_bytes += _PIECE_BYTES
        except asyncio.CancelledError:
            connection.drop()

    def _head(self, reply: Reply, call: Call, *more: Header) -> Message:
        headers = [(b"content-type", reply.content_type), (b"content-length", b"%d" % len(reply.body))]
        headers += [*reply.headers, *more, *self._browsers.cors_headers(call.headers)]
        if reply.status != 200:
            headers.append(_NO_SNIFFING)
        return {"type": "http.response.start", "status": reply.status, "headers": headers}
