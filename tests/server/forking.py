"""Starts `zsl-server` commands from a fork server, which does their two seconds of imports only once."""

import multiprocessing
import os
import signal
import subprocess
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "zslserver.app", "zslserver.cli", "zslserver.jobs.worker", "zslmigrations"])


class ForkedCommand:
    """It runs in a new session, and has those of `Popen`'s methods that the tests use."""

    def __init__(self, arguments, environment, log_path):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, environment, log_path), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("zsl-server", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, environment, log_path):
    from zslserver.cli import main

    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    with open(log_path, "a") as log:
        for standard_stream in (1, 2):
            os.dup2(log.fileno(), standard_stream)
    main(arguments)
