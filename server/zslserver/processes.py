"""Processes: their signals and cores, and children that never outlive their parent, even one that is killed."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any


def spawn(module: str, inherited: Sequence[int] = (), /, **arguments: Any) -> subprocess.Popen[bytes]:
    """Run a module. Its arguments go through a pipe, since a command line would show the database's password."""
    child = subprocess.Popen([sys.executable, "-P", "-m", module], stdin=subprocess.PIPE, bufsize=0, pass_fds=inherited)
    assert child.stdin is not None
    with suppress(BrokenPipeError):  # the caller learns of its death by waiting
        child.stdin.write(json.dumps(arguments).encode() + b"\n")
    return child


def receive_arguments(on_orphaned: Callable[[], object] = lambda: os._exit(1)) -> Any:
    """In the child: read the arguments, and watch for the pipe to close."""
    arguments = json.loads(sys.stdin.readline())

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        on_orphaned()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
    return arguments


def stop_signal(event: threading.Event | None = None) -> threading.Event:
    """Have SIGINT or SIGTERM set this event, or a new one.

    A handler would not do. It runs on the main thread, which sleeps on if another thread happens to take the signal,
    as one may when Ctrl-C and a supervisor's SIGTERM come together.
    """
    signalled, (reader, writer) = event or threading.Event(), socket.socketpair()  # Windows takes no pipe
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    def watch() -> None:
        while reader.recv(1):  # it stays open for later signals
            signalled.set()

    threading.Thread(target=watch, name="signal-watch", daemon=True).start()
    return signalled


def usable_cores() -> int:
    """`taskset` or a container may allow fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def end(child: subprocess.Popen[bytes], grace_seconds: float = 0) -> None:
    if grace_seconds:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(grace_seconds)
    with child:
        child.kill()
