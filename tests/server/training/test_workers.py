"""Jobs on a real worker, each attempt in a child process."""

import pytest

from tests.server import data
from tests.server.data import ENDLESS_GAN, WORLD
from tests.server.harness import Server, has_ended, has_torch, refused, until


@pytest.fixture(scope="module")
def shared_server(new_url):
    with Server(new_url()) as running:
        yield running


@pytest.mark.sqlite_only
def test_a_watch_follows_a_job_to_its_version(client):
    name = data.fill(client)
    job = client.submit_job(name, "gaussian")
    assert (job.recipe.method, job.recipe.preset, job.recipe.settings["folds"]) == ("gaussian", "quick", 4)
    updates = list(client.watch_job(name, job.id))
    states = [update.state for update, _ in updates]
    assert states == sorted(states, key=["queued", "running", "succeeded"].index)
    last = updates[-1][0]
    assert (last.state, last.version, last.fraction, last.attempts, last.error) == ("succeeded", 1, 1, 1, "")
    assert last.create_time <= last.start_time <= last.end_time
    assert last == client.get_job(name, job.id)
    steps = [step for _, new in updates for step in new]
    assert steps[-1].fraction == 1
    assert list(client.watch_job(name, job.id)) == [(last, steps)]
    with refused("FAILED_PRECONDITION", "already succeeded"):
        client.cancel_job(name, job.id)


def test_cancelling_ends_the_watch_and_the_child_and_frees_the_worker(server):
    client, name = server.client, data.fill(server.client)
    running, waiting = (client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN) for _ in range(2))
    child = server.attempt()
    watch = client.watch_job(name, running.id)
    assert next(watch)[0].state == "running"
    assert client.cancel_job(name, waiting.id).state == "cancelled"
    cancelled = client.cancel_job(name, running.id)
    assert list(watch)[-1][0] == cancelled == client.cancel_job(name, running.id)
    assert (cancelled.state, cancelled.version) == ("cancelled", 0)
    until(lambda: has_ended(child))
    assert client.train(name, "gaussian", settings=data.QUICK_GAUSSIAN).number == 1
    assert client.get_job(name, waiting.id).attempts == 0


def test_deleting_a_classifier_stops_its_job(server):
    client, name = server.client, data.fill(server.client)
    watch = client.watch_job(name, client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN).id)
    next(watch)
    child = server.attempt()
    client.delete_classifier(name)
    with refused("NOT_FOUND", name):
        list(watch)
    until(lambda: has_ended(child))


def test_no_command_line_of_a_child_shows_the_database(server):
    assert server.descendants("jobs.worker")
    assert not server.descendants("://")


@pytest.mark.sqlite_only
def test_a_worker_never_loads_torch(server, client):
    client.submit_job(data.fill(client), "f-clswgan", settings=ENDLESS_GAN)
    assert not has_torch(server.attempt().parent())


def test_a_killed_child_costs_one_attempt(server, client):
    name = data.fill(client, WORLD.seen)
    job = client.submit_job(name, "gaussian", settings=data.QUICK_GAUSSIAN)
    server.attempt().kill()
    client.register_classes(name, WORLD.classes(~WORLD.seen))
    assert client.wait_for_job(name, job.id).class_count == 32
    assert client.get_job(name, job.id).attempts == 2
    assert data.unseen_accuracy(client, name) > 45


def test_a_job_whose_child_keeps_dying_fails_with_the_cause(server, client):
    name = data.fill(client)
    job = client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN)
    for _ in range(3):
        child = server.attempt()
        child.kill()
        until(lambda child=child: has_ended(child))
    with refused("ABORTED", "3 times", "killed", "memory"):
        client.wait_for_job(name, job.id)
    assert client.get_job(name, job.id).attempts == 3


def test_cancelled_jobs_leave_the_queue(server, client):
    """A hundred cancelled jobs left in the queue would delay the next job by half a minute."""
    name = data.fill(client)
    jobs = [client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN) for _ in range(4)]
    server.attempt()
    table = "workflow_status" if server.url.startswith("sqlite") else "dbos.workflow_status"
    waiting = f"SELECT workflow_uuid FROM {table} WHERE status = 'ENQUEUED'"
    assert len(server.query(waiting)) == 3
    client.cancel_job(name, jobs[-1].id)
    assert len(server.query(waiting)) == 2
    client.delete_classifier(name)
    assert server.query(waiting) == []
