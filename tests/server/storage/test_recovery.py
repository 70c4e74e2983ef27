"""Processes that are killed or stopped, and started again."""

import queue
import signal

import numpy as np

from tests.server import data
from tests.server.data import ENDLESS_GAN, ROWS, WORLD
from tests.server.harness import ENVIRONMENT, Program, Server, has_ended, refused, until


def test_kill_9_of_everything_loses_nothing_acknowledged(url):
    with Server(url, workers=0) as server:
        client, name = server.client, data.fill(server.client, WORLD.seen)
        server.train(name)
        registration = client.register_classes(name, WORLD.classes(~WORLD.seen), request_id="registered")
        before = client.get_classifier(name), client.classify(name, ROWS, top_k=3)

        messages = queue.SimpleQueue()
        messages.put(data.upload_message(name, data.noise(2500)))
        upload = server.classifiers.UploadSamples.future(iter(messages.get, None))
        until(lambda: server.query("SELECT 1 FROM samples WHERE position = 2047"))

        # A checkpoint is opaque bytes to the database, so each kind is tried on one of them.
        job = client.submit_job(name, **(data.SLOW_GAN if url.startswith("sqlite") else data.MANY_ROUNDS))
        with Program("worker", "--database-url", url) as worker:
            until(lambda: server.query("SELECT id FROM jobs WHERE checkpoint_blob_id IS NOT NULL"))
            worker.kill()
            server.kill()
        messages.put(None)
        assert upload.exception() is not None

    with Server(url) as server:
        client = server.client
        after = client.classify(name, ROWS, top_k=3)
        assert (client.get_classifier(name), after.version) == (before[0], 2)
        np.testing.assert_array_equal(after.labels, before[1].labels)
        np.testing.assert_array_equal(after.probabilities, before[1].probabilities)
        assert client.register_classes(name, WORLD.classes(~WORLD.seen), request_id="registered") == registration

        *_, (job, _) = client.watch_job(name, job.id)
        assert (job.state, job.attempts, job.version) == ("succeeded", 2, 3)
        ((_, steps),) = client.watch_job(name, job.id)
        data.assert_resumed(steps)
        assert data.unseen_accuracy(client, name) > 45


def test_a_dead_worker_is_replaced_and_a_stopping_one_hands_its_job_back(url):
    with Server(url) as server:
        client, name = server.client, data.fill(server.client)
        job = client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN)
        child = server.attempt()
        child.parent().terminate()
        until(lambda: has_ended(child))
        until(lambda: client.get_job(name, job.id).attempts == 2)
        assert server.query("SELECT crashes FROM jobs") == [0]

        watch = client.watch_job(name, job.id)
        next(watch)
        children = [server.attempt(), *server.descendants("jobs.worker")]
        server.process.send_signal(signal.SIGTERM)
        with refused("UNAVAILABLE", "the server is stopping"):
            list(watch)
        assert server.process.wait() == 0
        assert all(map(has_ended, children))
        assert server.query("SELECT state FROM jobs") == ["queued"]
        assert "Traceback" not in server.log


def test_no_child_outlives_a_killed_server(tmp_path):
    with Server.in_folder(tmp_path) as server:
        server.client.submit_job(data.fill(server.client), "f-clswgan", settings=ENDLESS_GAN)
        children = [server.attempt(), *server.descendants("jobs.worker")]
        server.process.kill()
        assert until(lambda: all(map(has_ended, children)))


def test_a_killed_workers_child_ends_and_removes_its_files(tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "TMPDIR", str(tmp_path))
    with Server.in_folder(tmp_path) as server:
        server.client.submit_job(data.fill(server.client), "f-clswgan", settings=ENDLESS_GAN)
        child, (folder,) = server.attempt(), list(tmp_path.glob("zsl-attempt-*"))
        until(lambda: child.cpu_times().user > 0.5)  # by then it has been told its folder
        child.parent().kill()
        until(lambda: has_ended(child))
        assert not folder.exists()
