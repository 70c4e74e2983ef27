"""`move_oldest_job` updates a private table of DBOS's. These tests check the result through DBOS's public interface.

Run them before raising the bound on DBOS's version in pyproject.toml.
"""

import threading
from queue import SimpleQueue

import pytest
from dbos import DBOS, DBOSPortableJSONSerializer

from zslserver.store.tables import Classifier
from zslserver.store.training import jobs
from zslserver.store.training.queue import (
    WORKFLOW,
    WORKFLOW_VERSION,
    JobQueue,
    move_oldest_job,
    queue_name,
)

CPU_QUEUE, GPU_QUEUE = queue_name(gpu=False), queue_name(gpu=True)
CHANGED = "DBOS no longer keeps its queues as move_oldest_job assumes"


@pytest.fixture
def started(database):
    """Runs DBOS on the GPU queue, and gives the ids of the jobs that it starts. No job ends before the test does."""
    job_ids, test_ended = SimpleQueue(), threading.Event()

    @DBOS.workflow(name=WORKFLOW)
    def run_job(job_id):
        job_ids.put(job_id)
        test_ended.wait()

    config = {"name": "zslengine", "system_database_url": database.url, "application_version": WORKFLOW_VERSION}
    DBOS(config=config | {"serializer": DBOSPortableJSONSerializer(), "log_level": "WARNING"})
    DBOS.listen_queues([GPU_QUEUE])
    DBOS.launch()
    yield job_ids
    # With the queues empty, DBOS cannot start another job while it shuts down.
    DBOS.cancel_workflows([waiting.workflow_id for waiting in DBOS.list_workflows(status="ENQUEUED")])
    test_ended.set()
    DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=60)


def submit(database, *needs_gpu):
    columns = {"feature_width": 2, "prototype_width": 2, "feature_names": [], "attribute_names": []}
    queue, classifier = JobQueue(database), Classifier(name="birds", shared_space=False, encoder="", **columns)
    with database.write() as session:
        session.add(classifier)
        session.flush()
        job_ids = [jobs.create(session, classifier, {}, needs_gpu=flag) for flag in needs_gpu]
        for job_id, flag in zip(job_ids, needs_gpu, strict=True):
            queue.enqueue(session, job_id, flag)
    return job_ids


def workflows():
    listed = sorted(DBOS.list_workflows(), key=lambda workflow: workflow.workflow_id)
    return [(workflow.status, workflow.queue_name) for workflow in listed]


def test_a_waiting_job_moves_between_queues_and_a_claimed_one_stays(database, started):
    oldest, *_ = submit(database, False, True, False)
    others = [("ENQUEUED", GPU_QUEUE), ("ENQUEUED", CPU_QUEUE)]
    for has_gpu in (True, False, True):
        move_oldest_job(database, has_gpu)
        assert workflows() == [("ENQUEUED", queue_name(has_gpu)), *others], CHANGED

    DBOS.register_queue(GPU_QUEUE, worker_concurrency=1, polling_interval_sec=0.05)
    assert started.get(timeout=60) == oldest, CHANGED  # it is ahead of the newer job that was there first

    # The job's row still says that it waits, as it does just after any claim.
    move_oldest_job(database, has_gpu=False)
    assert workflows() == [("PENDING", GPU_QUEUE), *others], CHANGED
