"""A TCP relay that plays a faulty network."""

import math
import socket
import threading
from contextlib import ExitStack, suppress


class Relay:
    """Once `cuts(data)` is true of something that the server sends, that data is dropped and its connection ends.

    It passes on only `most_bytes` of what each connection's caller sends.
    """

    def __init__(self, address, most_bytes=math.inf):
        host, port = address.split(":")
        self._server, self._listener = (host, int(port)), socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.cuts, self.cut_count, self.stalled_count = None, 0, 0
        self._most_bytes, self._live = most_bytes, set()
        threading.Thread(target=self._accept, daemon=True).start()

    def go_silent(self):
        """The open connections stay open, but carry nothing more."""
        self._live.clear()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError), ExitStack() as sockets:
            while True:
                caller = sockets.enter_context(self._listener.accept()[0])
                server = sockets.enter_context(socket.create_connection(self._server))
                self._live |= {caller, server}
                for ends in [(caller, server, False), (server, caller, True)]:
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target, is_reply):
        byte_count = 0
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._live:
                    return
                if not is_reply and (byte_count := byte_count + len(data)) > self._most_bytes:
                    self.stalled_count += 1
                    return
                if is_reply and self.cuts and self.cuts(data):
                    self.cuts, self.cut_count = None, self.cut_count + 1
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)
