"""Whatever becomes of a job's workflow, something runs the job, and the queue keeps nothing of it afterwards."""

import threading
from unittest.mock import Mock

import pytest
from dbos import DBOS, DBOSPortableJSONSerializer
from sqlalchemy import text

from tests.server.harness import until
from tests.server.training.test_queue import submit
from zslserver.jobs import supervisor
from zslserver.jobs.attempt import run_attempt
from zslserver.jobs.heartbeat import Heartbeat
from zslserver.outages import NoRoomError
from zslserver.store.tables import Job
from zslserver.store.training import jobs, workers
from zslserver.store.training.queue import JobQueue
from zslserver.values import JobState


@pytest.fixture
def dbos(database):
    """It listens to no queue."""
    config = {"name": "zslengine", "system_database_url": database.url, "log_level": "ERROR"}
    DBOS(config=config | {"serializer": DBOSPortableJSONSerializer()})
    DBOS.listen_queues([])
    DBOS.launch()
    yield
    DBOS.destroy(destroy_registry=True)


def execute(database, sql, **values):
    with database.write() as session:
        result = session.execute(text(sql.format(dbos="" if database.url.startswith("sqlite") else "dbos.")), values)
        return result.all() if result.returns_rows else None


def set_workflow(database, job_id, status, executor=None):
    change = "UPDATE {dbos}workflow_status SET status = :status, executor_id = :executor WHERE workflow_uuid = :id"
    execute(database, change, status=status, executor=executor, id=f"job-{job_id}")


def statuses(database):
    rows = execute(database, "SELECT workflow_uuid, status FROM {dbos}workflow_status")
    return {int(key.removeprefix("job-")): status for key, status in rows}


def test_an_open_job_is_queued_again_and_an_ended_one_leaves_nothing(database):
    endings = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
    lost, running, *job_ids = submit(database, *[False] * 11)
    stuck, ended = job_ids[:4], job_ids[4:]
    execute(database, "DELETE FROM {dbos}workflow_status WHERE workflow_uuid = :id", id=f"job-{lost}")
    for job_id, status in zip([running, *job_ids], ["PENDING", *endings, *endings, "ENQUEUED"], strict=True):
        set_workflow(database, job_id, status)
    with database.write() as session:
        for job_id in ended:
            jobs.end(session, session.get(Job, job_id), JobState.CANCELLED)
    for _ in range(2):
        JobQueue(database).tidy()
    assert statuses(database) == dict.fromkeys([lost, *stuck], "ENQUEUED") | {running: "PENDING"}
    assert len(execute(database, "SELECT workflow_uuid FROM {dbos}workflow_input")) == 6


def test_a_job_is_taken_over_though_dbos_fails_at_first(database, dbos, monkeypatch):
    of_stopped, of_forgotten, of_living, own = job_ids = submit(database, *[False] * 4)
    for job_id, worker_id in zip(job_ids, ("stopped", "forgotten", "living", "own"), strict=True):
        set_workflow(database, job_id, "PENDING", worker_id)
    heartbeat = Heartbeat(database, "own", "cpu", job_lock := threading.Lock())

    def beat():
        with database.write() as session:
            workers.beat(session, "living", "cpu")
        heartbeat.beat_and_take_over()
        return {job_id for job_id, status in statuses(database).items() if status == "PENDING"}

    with database.write() as session:
        workers.beat(session, "stopped", "cpu", stopped=True)
    with monkeypatch.context() as patch:
        patch.setattr(DBOS, "recover_workflows", lambda _: [])  # as when it has logged an error and gone on
        assert beat() == {of_stopped, of_forgotten, of_living, own}
    monkeypatch.setattr(workers, "SILENT_SECONDS", 0)
    with job_lock:
        assert beat() == beat() == {of_living, own}
    until(lambda: beat() == {of_living})  # its own workflow never started


@pytest.mark.sqlite_only
def test_an_error_on_a_gpu_that_still_works_fails_the_job(database, monkeypatch):
    (job_id,) = submit(database, True)  # its recipe is empty
    monkeypatch.setattr(supervisor, "device_problem", lambda _: "")
    supervisor.Supervisor(database, "worker", "cuda:99", threading.Event()).run(job_id)
    with database.read() as session:
        job = session.get(Job, job_id)
    assert (job.state, job.attempt, job.error) == ("failed", 1, "training failed with KeyError: 'from_version'")


@pytest.mark.sqlite_only
def test_an_error_of_the_database_that_is_no_outage_fails_the_job_at_once(database):
    (job_id,) = submit(database, False)
    with database.write() as session:
        attempt = jobs.begin_attempt(session, job_id, cause="")
    execute(database, "DROP TABLE class_definitions")
    run_attempt(database, attempt, "cpu")
    ((state, error),) = execute(database, "SELECT state, error FROM jobs")
    assert (state, error) == ("failed", "training failed with OperationalError: no such table: class_definitions")


@pytest.mark.sqlite_only
def test_a_worker_that_starts_on_a_full_disk_waits_for_room(database, monkeypatch, caplog):
    monkeypatch.setattr("zslserver.jobs.heartbeat._RETRY_SECONDS", 0)
    monkeypatch.setattr(workers, "beat", beat := Mock(side_effect=[NoRoomError, NoRoomError, None]))
    assert Heartbeat(database, "own", "cpu", threading.Lock(), 1 << 30).begin(threading.Event())
    assert (beat.call_count, caplog.text.count("waits for the database")) == (3, 1)
