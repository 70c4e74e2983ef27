"""A job goes only to a worker whose memory holds it."""

import pytest

from tests.server import data
from tests.server.data import QUICK_GAUSSIAN
from tests.server.harness import Program, refused, until
from zslserver.jobs import oversized
from zslserver.jobs.capacity import job_mebibytes
from zslserver.store.training import workers

SMALL_JOB = {"method": "gaussian", "settings": QUICK_GAUSSIAN}
LARGE_JOB = {"method": "tf-vaegan", "settings": {"hidden": 8192}}  # several GiB


@pytest.fixture
def announce(server):
    """A function that puts a worker of so many MiB on record, though it takes no job."""

    def announce(mebibytes, device="cpu"):
        with server.database.write() as session:
            workers.beat(session, f"{device} {mebibytes}", device, memory=mebibytes and mebibytes << 20)
        server.change("UPDATE workers SET heard_at = heard_at + 3600")

    yield announce
    server.change("DELETE FROM workers")


def test_a_small_worker_passes_over_a_large_job_and_a_large_one_takes_it(server):
    client, name = server.client, data.fill(server.client)
    large, small = (client.submit_job(name, **recipe) for recipe in (LARGE_JOB, SMALL_JOB))
    try:
        with Program("worker", "--database-url", server.url, "--job-memory", 1024):
            until(lambda: client.get_job(name, small.id).attempts)
            waiting = client.get_job(name, large.id)
            assert waiting.attempts == 0
            assert "the largest worker has 1.00 GiB" in waiting.waiting_reason
            with Program("worker", "--database-url", server.url, "--job-memory", 1 << 20):
                until(lambda: client.get_job(name, large.id).attempts)
                client.cancel_job(name, large.id)
                assert [(worker.memory, worker.id) for worker in client.list_workers()][1:] == [
                    (1 << 40, *server.query("SELECT worker_id FROM jobs WHERE id = :id", id=large.id))
                ]
    finally:
        server.change("DELETE FROM workers")


def test_a_job_that_no_running_worker_can_hold_is_refused(server, announce):
    client, name = server.client, data.fill(server.client)
    announce(512)
    announce(1024, "cuda:0")
    with refused("RESOURCE_EXHAUSTED", "largest worker has 1.00 GiB", "more memory", "hidden"):
        client.submit_job(name, **LARGE_JOB)
    announce(1 << 20)
    with refused("RESOURCE_EXHAUSTED", "largest GPU worker has 1.00 GiB"):
        client.submit_job(name, **LARGE_JOB, needs_gpu=True)
    assert client.list_jobs(name) == []
    assert client.submit_job(name, **LARGE_JOB).waiting_reason == "a worker is about to take it"
    announce(None, "cuda:1")  # one of an earlier release
    assert client.submit_job(name, **LARGE_JOB, needs_gpu=True).state == "queued"


def test_a_job_fails_in_the_end_if_only_small_workers_come(server, announce, monkeypatch):
    client, name = server.client, data.fill(server.client)
    large, small = (client.submit_job(name, **recipe) for recipe in (LARGE_JOB, SMALL_JOB))
    announce(1024)
    watcher = oversized.OversizedJobs(server.database)
    watcher.fail_overdue()
    assert client.get_job(name, large.id).state == "queued"
    monkeypatch.setattr(oversized, "_PATIENCE_SECONDS", 0)
    watcher.fail_overdue()
    assert [client.get_job(name, job.id).state for job in (large, small)] == ["failed", "queued"]
    assert "start a worker with more memory" in client.get_job(name, large.id).error


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": 512 << 20}),
        ("0::/a/b", {"a/memory.max": 512 << 20, "a/b/memory.max": "max"}),
        ("3:cpu:/other\n4:memory:/docker/1\n0::/", {"memory/memory.limit_in_bytes": 512 << 20}),
        ("4:memory:/a", {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/a/memory.limit_in_bytes": 512 << 20}),
    ],
)
def test_a_cgroup_limits_a_worker(tmp_path, groups, limits):
    unlimited = job_mebibytes(tmp_path)
    for path, text in ({"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{key}": limits[key] for key in limits}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert job_mebibytes(tmp_path) == 256 < unlimited
