"""Child processes that never outlive their parent, even one that is killed."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def spawn(module: str, **arguments: Any) -> subprocess.Popen[bytes]:
    """Run a module. Its arguments go through a pipe, since a command line would show the database's password."""
    child = subprocess.Popen([sys.executable, "-P", "-m", module], stdin=subprocess.PIPE, bufsize=0)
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


def end(child: subprocess.Popen[bytes], grace_seconds: float = 0) -> None:
    if grace_seconds:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(grace_seconds)
    with child:
        child.kill()
