"""Runs uvicorn on a thread of its own, beside the gRPC server."""

import socket
import threading
from typing import Any

import uvicorn

from zslserver.options import ServerOptions
from zslserver.rpc.admission.rules import Admission
from zslserver.service.backend import Backend
from zslserver.service.health import Health


class HttpServer:
    def __init__(
        self, listener: socket.socket, backend: Backend, health: Health, admission: Admission, options: ServerOptions
    ) -> None:
        """The socket is bound already, so several processes may share its port. Stopping closes it."""

        async def application(scope: Any, receive: Any, send: Any) -> None:
            status = 404 if scope["path"] != "/health" else 200 if health.ready else 503
            await send({"type": "http.response.start", "status": status})
            await send({"type": "http.response.body"})

        key, chain = options.certificate or (None, None)
        config = uvicorn.Config(
            application,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            ssl_keyfile=key,
            ssl_certfile=chain,
        )
        self._server, self._listener, self._stopped = uvicorn.Server(config), listener, threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="http", daemon=True).start()

    def stop(self, grace_seconds: float) -> threading.Event:
        """Take no new call, and give the open ones this long. As with gRPC, the event is set once it has stopped."""
        self._server.config.timeout_graceful_shutdown = round(grace_seconds)
        self._server.should_exit = True
        return self._stopped

    def _run(self) -> None:
        try:
            self._server.run([self._listener])
        finally:
            self._stopped.set()
