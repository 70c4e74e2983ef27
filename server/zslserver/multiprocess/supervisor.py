"""The process that `serve --processes N` becomes. It answers no call, and keeps N processes that do."""

import logging
import os
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import Pipe

import msgspec

from zslserver import listeners, processes
from zslserver.app import HEALTH_SECONDS
from zslserver.background import repeat
from zslserver.errors import UnavailableError
from zslserver.housekeeping import Housekeeping
from zslserver.monitoring import DatabaseMetrics, serve_metrics
from zslserver.multiprocess.handover import Dealer, Sender
from zslserver.multiprocess.metrics import SummedMetrics
from zslserver.options import ServerOptions
from zslserver.service.health import Health
from zslserver.serving.changes import TABLE_BYTES
from zslserver.store.database import Database

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_RESTART_SECONDS = 2.0  # the least time between two starts in one place
_EXIT_SECONDS = 5.0  # beyond its grace, before a process is killed


def serve(database: Database, options: ServerOptions) -> None:
    """Serve until SIGINT or SIGTERM."""
    signalled, finished = processes.stop_signal(), threading.Event()
    with ExitStack() as stack:
        ports = {"grpc": stack.enter_context(listeners.grpc_listener(options.listen))}
        if http := listeners.http_listener(options):
            ports["http"] = stack.enter_context(http)
        sums, metrics = SummedMetrics(), None
        if options.metrics_listen:
            health = Health(database)
            metrics = serve_metrics(options.metrics_listen, sums, DatabaseMetrics(database, health))
            repeat(health.ping, HEALTH_SECONDS, finished, "reaching the database")
            stack.callback(finished.set)
        changes = stack.enter_context(tempfile.TemporaryFile())
        changes.truncate(TABLE_BYTES)
        children = _Children(database.url, options, list(ports), changes.fileno(), sums)
        stack.callback(children.stop)
        stack.callback(Housekeeping(database, options, signalled).stop)
        if not children.await_start(signalled):
            return
        for name, listener in ports.items():
            stack.callback(Dealer(listener, partial(children.senders, name)).stop)
        listeners.print_ready(options, ports["grpc"].getsockname()[1], http, metrics)

        while not signalled.wait(_POLL_SECONDS):
            children.replace_the_dead()
        children.terminate()
        time.sleep(options.drain_seconds)


def shares_of(cores: list[int], count: int) -> list[list[int]]:
    """The cores of each process. Its threads hand each other the interpreter's lock, which costs more across cores."""
    return [cores[place % len(cores) :: count] for place in range(count)]


class _Child:
    def __init__(self, url: str, options: ServerOptions, ports: list[str], changes: int, cores: list[int]) -> None:
        self.cores, self.started_at, self.is_ready = cores, time.monotonic(), False
        self.senders: dict[str, Sender] = {}
        with ExitStack() as its_ends:
            self.control, its_control = Pipe()
            descriptors = {"changes": changes, "control": its_ends.enter_context(its_control).fileno()}
            for port in ports:
                channel, its_channel = socket.socketpair()
                self.senders[port] = Sender(channel)
                descriptors[port] = its_ends.enter_context(its_channel).fileno()
            self.process = processes.spawn(
                "zslserver.multiprocess.child",
                list(descriptors.values()),
                url=url,
                options=msgspec.to_builtins(options, enc_hook=str),
                cores=cores,
                descriptors=descriptors,
            )

    def end(self) -> None:
        processes.end(self.process)
        self.control.close()
        for sender in self.senders.values():
            sender.close()


class _Children:
    def __init__(self, url: str, options: ServerOptions, ports: list[str], changes: int, sums: SummedMetrics) -> None:
        self._options, self._sums = options, sums
        self._spawn = partial(_Child, url, options, ports, changes)
        shares = shares_of(sorted(os.sched_getaffinity(0)), options.processes)
        self._children = [self._spawn(cores) for cores in shares]
        self._deadline = 0.0

    def senders(self, port: str) -> list[Sender]:
        return [child.senders[port] for child in self._children if child.is_ready]

    def await_start(self, signalled: threading.Event) -> bool:
        """Return whether all serve, or else a signal came first."""
        while not signalled.wait(_POLL_SECONDS):
            for child in self._children:
                if (status := child.process.poll()) is not None and not signalled.is_set():
                    raise UnavailableError(
                        f"a serving process ended with status {status} as it started; see the log, or lower --processes"
                    )
                self._note_readiness(child)
            if all(child.is_ready for child in self._children):
                return True
        return False

    def replace_the_dead(self) -> None:
        for place, child in enumerate(self._children):
            if (status := child.process.poll()) is None:
                if self._note_readiness(child):
                    log.info("serving process %d is ready", child.process.pid)
            elif time.monotonic() - child.started_at > _RESTART_SECONDS:
                log.warning("serving process %d ended with status %d; starting another", child.process.pid, status)
                self._sums.remove(child.control)
                child.is_ready, child.started_at = False, time.monotonic()
                try:
                    self._children[place] = self._spawn(child.cores)
                except OSError as error:  # the others must go on serving
                    log.error("a serving process cannot be started, and will be tried again: %s", error)
                else:
                    child.end()

    def terminate(self) -> None:
        """All are signalled before any is awaited, so that they drain at the same time."""
        if not self._deadline:
            self._deadline = (
                time.monotonic() + self._options.drain_seconds + self._options.grace_seconds + _EXIT_SECONDS
            )
            for child in self._children:
                if child.is_ready:
                    child.process.terminate()
                else:
                    child.process.kill()

    def stop(self) -> None:
        self.terminate()
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(self._deadline - time.monotonic())
            if child.process.poll() is None:
                log.error("serving process %d has not stopped in time, so it is killed", child.process.pid)
            self._sums.remove(child.control)
            child.end()

    def _note_readiness(self, child: _Child) -> bool:
        """Return whether it has just become ready."""
        with suppress(EOFError, OSError):  # it has died
            if not child.is_ready and child.control.poll() and child.control.recv_bytes():
                self._sums.add(child.control)
                child.is_ready = True
                return True
        return False
