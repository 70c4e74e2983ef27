"""Runs uvicorn on a thread of its own, beside the gRPC server."""

import math
import socket
import threading

import uvicorn

from zslserver.http.application import Application
from zslserver.http.browsers import BrowserRules
from zslserver.http.connection import Connection
from zslserver.http.limits import IDLE_SECONDS
from zslserver.http.routes import Router
from zslserver.options import ServerOptions
from zslserver.rpc.admission.rules import Admission
from zslserver.service.backend import Backend
from zslserver.service.health import Health


class HttpServer:
    def __init__(
        self, listener: socket.socket, backend: Backend, health: Health, admission: Admission, options: ServerOptions
    ) -> None:
        """The socket is bound already, so several processes may share its port. Stopping closes it."""
        key, chain = options.certificate or (None, None)
        config = uvicorn.Config(
            Application(Router(backend, health), admission, BrowserRules(options)),
            loop="auto",  # uvloop, but for Windows
            http=Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            ssl_keyfile=key,
            ssl_certfile=chain,
        )
        config.load()  # here, so that a fault stops the command, and not just the thread
        self._server, self._listener, self._stopped = uvicorn.Server(config), listener, threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="http", daemon=True).start()

    def stop(self, grace_seconds: float) -> threading.Event:
        """Take no new call, and give the open ones this long. As with gRPC, the event is set once it has stopped."""
        self._server.config.timeout_graceful_shutdown = math.ceil(grace_seconds)
        self._server.server_state.lame_duck = True  # a connection that opens from now on carries one call
        self._server.should_exit = True
        return self._stopped

    def _run(self) -> None:
        try:
            self._server.run([self._listener])
        finally:
            self._stopped.set()
