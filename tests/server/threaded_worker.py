"""A real server whose jobs train on a thread of the test process, for the tests of the client and of the manual.

A real worker starts a process for each job, and its imports take longer than these small trainings do. The tests in
`training` and `storage`, and the demo's, have real workers.
"""

import threading
from contextlib import contextmanager, suppress

from tests.server.harness import Server
from zslengine import TrainingCancelledError
from zslserver.background import repeat
from zslserver.store.training import jobs

WORKER_ID = "in the test process"


@contextmanager
def server_with_threaded_worker(folder):
    def run_next_job():
        with server.database.read() as session:
            job_id = jobs.first_waiting(session, has_gpu=False)
        if job_id is not None:
            with suppress(TrainingCancelledError):
                server.run_job(job_id, WORKER_ID)

    with Server.in_folder(folder, workers=0) as server, server.preparing(WORKER_ID):
        stopping = threading.Event()
        thread = repeat(run_next_job, 0.1, stopping, "training")
        try:
            yield server
        finally:
            stopping.set()
            server.cancel_open_jobs()
            thread.join()
