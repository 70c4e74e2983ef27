"""Passes accepted connections from the supervisor to its serving processes, as descriptors on Unix sockets."""

import asyncio
import itertools
import logging
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.05


class Sender:
    """The supervisor's end of a channel to one process."""

    def __init__(self, channel: socket.socket) -> None:
        channel.setblocking(False)
        self._channel, self._lock = channel, threading.Lock()

    def send(self, connection: socket.socket) -> bool:
        """Return False if the process has ended, is stopping, or is far behind."""
        with self._lock, suppress(OSError):
            socket.send_fds(self._channel, [b"."], [connection.fileno()])
            return True
        return False

    def close(self) -> None:
        with self._lock:
            self._channel.close()


class Dealer:
    """Accepts one port's connections, and deals them out in turn. The supervisor reads none of their bytes."""

    def __init__(self, listener: socket.socket, senders: Callable[[], Sequence[Sender]]) -> None:
        """`senders` gives one for each process that serves."""
        self._listener, self._senders = listener, senders
        self._turns, self._stopping = itertools.count(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="accepting", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._listener.shutdown(socket.SHUT_RDWR)  # closing it would not wake the thread
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                connection, _ = self._listener.accept()
            except OSError:  # it is stopping, or is out of descriptors for the moment
                self._stopping.wait(_RETRY_SECONDS)
                continue
            with connection:
                while not (self._deal(connection) or self._stopping.wait(_RETRY_SECONDS)):
                    pass

    def _deal(self, connection: socket.socket) -> bool:
        senders = self._senders()
        return any(senders[next(self._turns) % len(senders)].send(connection) for _ in senders)


class Receiver:
    """In a serving process, it stands in for a listening socket of the running event loop."""

    def __init__(
        self, channel: socket.socket, new_protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None = None
    ) -> None:
        self._channel, self._new_protocol, self._tls = channel, new_protocol, tls
        self._loop, self._opening = asyncio.get_running_loop(), set[asyncio.Task[None]]()
        self._loop.add_reader(channel, self._receive)

    def close(self) -> None:
        self._loop.remove_reader(self._channel)
        self._channel.close()
        for task in self._opening:
            task.cancel()

    def _receive(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not message:
            self._loop.remove_reader(self._channel)  # the supervisor has gone, so this process is about to end
        elif not descriptors:
            log.warning("a connection was dropped, since too many files are open; raise `ulimit -n`")
        else:
            task = self._loop.create_task(self._open(socket.socket(fileno=descriptors[0])))
            self._opening.add(task)
            task.add_done_callback(self._opening.discard)

    async def _open(self, connection: socket.socket) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            await self._loop.connect_accepted_socket(self._new_protocol, connection, ssl=self._tls)
        except OSError:  # the caller has left, or has failed the TLS handshake
            connection.close()
