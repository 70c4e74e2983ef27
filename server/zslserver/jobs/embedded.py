"""The workers that a server starts beside itself."""

import logging
import subprocess

from zslserver import processes

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10


class EmbeddedWorkers:
    def __init__(self, url: str, count: int, job_memory: int | None) -> None:
        self._url, self._job_memory = url, job_memory
        self._children = [self._spawn() for _ in range(count)]

    def replace_the_dead(self) -> None:
        for index, child in enumerate(self._children):
            if child.poll() is not None:
                log.warning("a worker ended with status %d; starting another", child.returncode)
                processes.end(child)
                self._children[index] = self._spawn()

    def stop(self) -> None:
        for child in self._children:
            child.terminate()  # all are signalled before any is awaited, so that they stop at the same time
        for child in self._children:
            processes.end(child, _GRACE_SECONDS)

    def _spawn(self) -> subprocess.Popen[bytes]:
        return processes.spawn("zslserver.jobs.worker", url=self._url, device="cpu", job_memory=self._job_memory)
