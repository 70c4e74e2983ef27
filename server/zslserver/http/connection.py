"""One caller's connection: uvicorn's, with the limits on slow callers and long headers that it lacks."""

import asyncio
from http import HTTPStatus
from typing import Any

import httptools
from grpc import StatusCode
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from zslserver.http import limits
from zslserver.http.replies import HttpError
from zslserver.rpc.admission.addresses import address_of_host

_NOT_HTTP = "the request is not valid HTTP/1.1; percent-encode its path, and send gRPC to the server's other port"
_long_heads: dict["Connection", None] = {}  # those in the middle of long headers, oldest first; no key is known yet


class Connection(HttpToolsProtocol):
    """The application finds it in `scope["state"]["connection"]`."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"connection": self}
        self.address = address_of_host(self.client[0] if self.client else "")
        self.is_open, self.moved_bytes, self._head_bytes = True, 0, 0
        self._running: RequestResponseCycle | None = None  # `self.cycle` may be a later call, which is pipelined
        self.answering: asyncio.Task[None] | None = None  # cancelled if the caller leaves, which spares queued work
        self._watch = self.loop.call_later(limits.STALL_SECONDS, self._check_progress, None)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state = {}
        self._watch.cancel()
        _long_heads.pop(self, None)
        self._end_call()

    @property
    def awaits_body(self) -> bool:
        return self._running is not None and self._running.more_body

    def is_active(self) -> bool:
        """With `cancel`, this is what a servicer or a lane may use of a gRPC context. Any thread may call them."""
        return self.is_open

    def cancel(self) -> None:
        self.loop.call_soon_threadsafe(self.drop)

    def drop(self) -> None:
        self._end_call()
        self.transport.abort()

    def shutdown(self) -> None:
        """Closing now could cross with the caller's next request, so a busy caller is told by its next reply."""
        self.retire(limits.LAST_CALL_SECONDS)
        self.loop.call_later(limits.LAST_CALL_SECONDS, self._close_when_idle)

    def _close_when_idle(self) -> None:
        if not self.is_open:
            return
        super().shutdown()
        if self.transport.is_closing() and not self.transport.get_write_buffer_size():
            self.transport.abort()  # TLS would wait for an idle caller to say goodbye

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self.moved_bytes += len(data)
        self._head_bytes += len(data)
        try:
            while data:
                data = self._parse(data)
        except httptools.HttpParserError:
            self._refuse(HttpError(400, StatusCode.INVALID_ARGUMENT, _NOT_HTTP))
            return
        if self._head_bytes > limits.HEAD_BYTES:
            message = f"the path and headers are over {limits.HEAD_BYTES >> 10} KiB; put the options in a JSON body"
            self._refuse(HttpError(431, StatusCode.RESOURCE_EXHAUSTED, message))
        elif len(self.pipeline) > limits.MOST_PIPELINED_CALLS:
            self.drop()
        elif self._head_bytes > limits.SHORT_HEAD_BYTES:
            _long_heads[self] = None
            if len(_long_heads) > limits.MOST_LONG_HEADS:
                del _long_heads[oldest := next(iter(_long_heads))]
                oldest.drop()

    def _parse(self, data: bytes) -> bytes:
        """Return what is left to parse.

        Java's client and `curl --http2` offer an upgrade with each call, and the parser then skips the body. So such
        a request is parsed again, without its offer.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if self.scope["method"] == "CONNECT":
                raise httptools.HttpParserError from None
            lines = [b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)]
            lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            return b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
        return b""

    def _should_upgrade(self) -> bool:
        return True  # so that uvicorn starts no call for a request that `_parse` will read again

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        _long_heads.pop(self, None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def _end_call(self) -> None:
        self.is_open = False
        if self._running is not None:
            self._running.disconnected = True
            self._running.message_event.set()
        if self.answering is not None:
            self.answering.cancel()

    def _refuse(self, error: HttpError) -> None:
        running, body = self._running, error.reply().body
        if running is None or running.response_complete or (running.more_body and not running.response_started):
            head = f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\ncontent-type: application/json\r\n"
            self.transport.write(f"{head}content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode() + body)
        self._end_call()
        self.transport.close()

    def _check_progress(self, before: tuple[object, int] | None) -> None:
        """End the connection if it waits for its caller now, did at the last check too, and little has moved since."""
        running = self._running
        is_answering = running is not None and not (running.more_body or running.response_started)
        is_waiting = self.transport.get_write_buffer_size() or not (is_answering or self.timeout_keep_alive_task)
        if is_waiting and before and before[0] is running and self.moved_bytes - before[1] < limits.STALL_BYTES:
            self.drop()
        else:
            now = (running, self.moved_bytes) if is_waiting else None
            self._watch = self.loop.call_later(limits.STALL_SECONDS, self._check_progress, now)
