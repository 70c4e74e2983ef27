"""gRPC cannot take over a connection that it did not accept, so each is relayed to a Unix socket of this process."""

import asyncio
import secrets
import socket
import threading
from contextlib import suppress
from typing import cast

import uvloop

from zslserver.multiprocess.handover import Receiver
from zslserver.rpc.admission.addresses import relay_name

_FLUSH_SECONDS = 0.01


class Relay:
    """It only copies bytes, so TLS, keys and limits are gRPC's as ever."""

    def __init__(self, channel: socket.socket) -> None:
        name = f"zsl-{secrets.token_hex(16)}"
        self.target, self._path = f"unix-abstract:{name}", f"\0{name}"  # no file, so a killed process leaves none
        self._channel, self._callers = channel, set[_Caller]()
        self._loop = uvloop.new_event_loop()

    def start(self) -> None:
        threading.Thread(target=self._loop.run_forever, name="relay", daemon=True).start()
        self._receiver = asyncio.run_coroutine_threadsafe(self._receive(), self._loop).result()

    def refuse_new(self) -> None:
        self._loop.call_soon_threadsafe(self._receiver.close)

    def flush(self, seconds: float) -> None:
        """Once gRPC has stopped, wait until its last replies are sent."""
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(self._emptied(), self._loop).result(seconds)

    async def _receive(self) -> Receiver:
        return Receiver(self._channel, lambda: _Caller(self._path, self._callers))

    async def _emptied(self) -> None:
        while self._callers:
            await asyncio.sleep(_FLUSH_SECONDS)


class _End(asyncio.Protocol):
    """Writes what it reads to the other end, and reads no faster than that one can write."""

    def __init__(self, other: "_End | None" = None) -> None:
        self.other = other

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.other and not self.other.transport.is_closing():
            self.other.transport.write(data)

    def pause_writing(self) -> None:
        if self.other:
            self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        if self.other:
            self.other.transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        if other := self.other:
            self.other = other.other = None
            other.transport.close()


class _Caller(_End):
    def __init__(self, path: str, callers: set["_Caller"]) -> None:
        super().__init__()
        self._path, self._callers, self._early = path, callers, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._callers.add(self)
        self._connecting = asyncio.create_task(self._connect())

    def data_received(self, data: bytes) -> None:
        if self._connecting.done():
            super().data_received(data)
        else:
            self._early += data
            self.transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._callers.discard(self)
        self._connecting.cancel()
        super().connection_lost(exc)

    async def _connect(self) -> None:
        try:
            inner = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            inner.bind(relay_name((self.transport.get_extra_info("peername") or ("",))[0]))
            inner.connect(self._path)  # it is done at once, and uvloop cannot connect to a name that is not a file's
            _, self.other = await asyncio.get_running_loop().create_unix_connection(lambda: _End(self), sock=inner)
        except OSError:  # gRPC has stopped, or this process is out of descriptors
            self.transport.abort()
        else:
            self.transport.resume_reading()
            super().data_received(self._early)
            self._early = b""
