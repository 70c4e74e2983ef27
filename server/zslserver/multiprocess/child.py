"""One of several serving processes. It listens on no port, and gets its connections from the supervisor."""

import os
import socket
import threading
import time
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import uvicorn

from zslserver import logs, memory, processes
from zslserver.app import ServingProcess
from zslserver.http.server import HttpServer
from zslserver.multiprocess.handover import Receiver
from zslserver.multiprocess.metrics import answer_requests
from zslserver.multiprocess.relay import Relay
from zslserver.options import ServerOptions
from zslserver.serving.changes import Changes
from zslserver.serving.scoring.sessions import check_device
from zslserver.store.database import Database


class _Uvicorn(uvicorn.Server):
    """Its one socket is the channel on which connections are handed over."""

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        assert sockets
        await super().startup([])
        state = {"config": self.config, "server_state": self.server_state, "app_state": self.lifespan.state}
        self._receiver = Receiver(sockets[0], partial(self.config.http_protocol_class, **state), self.config.ssl)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._receiver.close()
        await super().shutdown()


class _HttpServer(HttpServer):
    def start(self) -> None:
        self._server = _Uvicorn(self._server.config)
        super().start()


def _serve(database: Database, options: ServerOptions, descriptors: dict[str, int]) -> None:
    signalled, control = processes.stop_signal(), Connection(descriptors["control"])
    check_device(options.device)
    serving = ServingProcess(database, options, Changes(descriptors["changes"]))
    relay = Relay(socket.socket(fileno=descriptors["grpc"]))
    serving.add_grpc(relay.target)
    if "http" in descriptors:
        serving.add_http(socket.socket(fileno=descriptors["http"]), _HttpServer)
    serving.start()
    relay.start()
    control.send_bytes(b"ready")
    threading.Thread(target=answer_requests, args=(control, serving.metrics), name="metrics", daemon=True).start()

    signalled.wait()
    serving.drain()
    deadline = time.monotonic() + options.grace_seconds
    relay.refuse_new()
    serving.finish()
    relay.flush(deadline - time.monotonic())


if __name__ == "__main__":
    memory.tune_heap()
    logs.configure_logging()
    arguments = processes.receive_arguments()
    os.sched_setaffinity(0, arguments["cores"])  # the threads that start later inherit it
    given = msgspec.convert(arguments["options"], ServerOptions, dec_hook=lambda _, path: Path(path))
    with closing(Database(arguments["url"])) as opened:
        _serve(opened, given, arguments["descriptors"])
