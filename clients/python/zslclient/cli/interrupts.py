"""Turns Ctrl-C and SIGTERM into `KeyboardInterrupt`, so that a command cleans up after either."""

import os
import signal
import threading
import traceback
from types import FrameType

_RETRY_SECONDS = 0.05


def raise_on_signals() -> None:
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # a shell's background job is meant to ignore it
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    # Modules compiled by Cython, as in NumPy and PyArrow, swallow an exception that is raised while they load.
    if not any(step.f_code.co_filename == "<frozen importlib._bootstrap>" for step, _ in traceback.walk_stack(frame)):
        raise KeyboardInterrupt
    retry = threading.Timer(_RETRY_SECONDS, os.kill, [os.getpid(), number])
    retry.daemon = True
    retry.start()
