"""A worker's watch for encoders to prepare. It runs beside its training job, which may have hours to go."""

import logging
import subprocess
import threading
from contextlib import suppress
from time import monotonic

from zslserver import processes
from zslserver.store import encoders
from zslserver.store.database import Database

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_MOST_SECONDS = 3600  # or a download that hangs would hold up every later encoder


class EncoderSupervisor:
    def __init__(self, database: Database, worker_id: str, stopping: threading.Event) -> None:
        self._database, self._worker_id, self._stopping = database, worker_id, stopping
        self._claimed: int | None = None

    def prepare_next(self) -> None:
        self._hand_back()  # in case the database was down when the last child ended
        with self._database.read() as session:
            encoder_id = encoders.first_waiting(session)
        if encoder_id is None:
            return
        self._claimed = encoder_id
        with self._database.write() as session:
            is_ours = encoders.claim(session, encoder_id, self._worker_id)
        if is_ours:
            log.info("preparing encoder %d", encoder_id, extra={"worker": self._worker_id})
            self._run_child(encoder_id)
        self._hand_back()

    def _run_child(self, encoder_id: int) -> None:
        inputs = {"url": self._database.url, "encoder": encoder_id, "worker": self._worker_id}
        child = processes.spawn("zslserver.jobs.preparing", **inputs)
        deadline = monotonic() + _MOST_SECONDS
        try:
            while child.poll() is None and not self._stopping.is_set() and monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
        finally:
            processes.end(child)

    def _hand_back(self) -> None:
        """Free the encoder for another attempt, unless the child has settled it."""
        if self._claimed is not None:
            with self._database.write() as session:
                encoders.hand_back(session, self._claimed, self._worker_id)
            self._claimed = None
