"""Workers that share a database."""

import os
import signal
from contextlib import contextmanager

import pytest

from tests.server import data
from tests.server.data import ENDLESS_GAN
from tests.server.harness import TIMEOUT_SECONDS, Program, Server, has_ended, output_of, refused, until
from tests.worlds import SMALL_GAN
from zslserver import processes


@pytest.fixture
def server(url):
    with Server(url, workers=0) as running:
        yield running


def worker_on(server):
    return Program("worker", "--database-url", server.url)


@contextmanager
def gpu_worker_on(server):
    """This skips the command's check of the device, so the worker takes jobs though there is no GPU."""
    child = processes.spawn("zslserver.jobs.worker", url=server.url, device="cuda:99", job_memory=None)
    try:
        yield child
    finally:
        processes.end(child)


def test_a_job_waits_for_the_right_worker_and_says_why(server):
    client, name = server.client, data.fill(server.client)

    def reason(job):
        return client.get_job(name, job.id).waiting_reason

    on_gpu = client.submit_job(name, "f-clswgan", settings=SMALL_GAN, needs_gpu=True)
    endless, behind = (client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN) for _ in range(2))
    assert on_gpu.needs_gpu
    assert "no worker is running" in endless.waiting_reason
    needless = client.submit_job(name, "gaussian", needs_gpu=True)
    assert "gaussian never uses one" in needless.waiting_reason
    client.cancel_job(name, needless.id)
    assert client.list_workers() == []
    with worker_on(server) as cpu_worker:
        cpu_worker.attempt().suspend()  # the job stays running, and takes no processor time
        (worker,) = client.list_workers()
        assert (worker.device, worker.alive, worker.job_id, worker.classifier) == ("cpu", True, endless.id, name)
        assert reason(endless) == ""
        assert "no GPU worker is running" in reason(on_gpu)
        assert "every worker is busy" in reason(behind)
        client.cancel_job(name, on_gpu.id)
        with gpu_worker_on(server) as gpu_worker:  # an idle one also takes a job that needs no GPU
            until(lambda: client.get_job(name, behind.id).attempts)
            assert [listed.device for listed in client.list_workers()] == ["cpu", "cuda:99"]
            assert gpu_worker.wait(TIMEOUT_SECONDS) == 1  # its GPU is broken, which is not the job's fault
        assert client.get_job(name, behind.id).state == "queued"


def test_a_frozen_workers_job_resumes_elsewhere_and_it_publishes_nothing_when_it_wakes(cluster):
    """PostgreSQL only: on SQLite, a process that freezes while it writes keeps the whole file locked."""
    with Server(cluster.new_database(), workers=0) as server, worker_on(server) as frozen:
        client, name = server.client, data.fill(server.client)
        job = client.submit_job(name, **data.MANY_ROUNDS)
        until(lambda: server.query("SELECT id FROM jobs WHERE checkpoint_blob_id IS NOT NULL"))
        child = frozen.attempt()
        os.killpg(frozen.process.pid, signal.SIGSTOP)
        with worker_on(server) as other:
            until(lambda: client.get_job(name, job.id).attempts == 2)
            os.killpg(frozen.process.pid, signal.SIGCONT)
            until(lambda: has_ended(child))
            assert client.wait_for_job(name, job.id).number == 1
            ((job, steps),) = client.watch_job(name, job.id)
            data.assert_resumed(steps)
            assert (job.attempts, len(client.list_versions(name))) == (2, 1)
            other.process.terminate()
            assert other.process.wait() == 0
        assert (
            client.train(name, "gaussian", settings=data.QUICK_GAUSSIAN).number == 2
        )  # the worker that woke takes jobs again


def test_a_worker_stops_though_its_database_does_not_answer(cluster):
    url = cluster.new_database()
    output_of("migrate", "--database-url", url)
    with Program("worker", "--database-url", url) as worker:
        worker.wait_for_line("is ready")
        with cluster.frozen():
            worker.process.terminate()
            assert worker.process.wait(TIMEOUT_SECONDS) == 0


@pytest.mark.sqlite_only
def test_a_job_that_keeps_killing_its_worker_fails_with_the_cause(server):
    client, name = server.client, data.fill(server.client)
    job = client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN)
    for _ in range(3):
        with worker_on(server) as worker:
            worker.attempt()
        server.change("UPDATE workers SET stopped = true")  # so that the next worker takes over without waiting
    with worker_on(server), refused("ABORTED", "3 times", "its worker died"):
        client.wait_for_job(name, job.id)
    assert client.get_job(name, job.id).attempts == 3
