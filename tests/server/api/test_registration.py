"""Classes that arrive after training, or during it."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from sqlalchemy.orm import Session

from tests.server import data
from tests.server.data import RECIPES, ROWS, WORLD
from tests.server.harness import refused
from zslapi.limits import LARGEST_VALUE
from zslapi.v1 import inference_pb2
from zslengine.model.updating import updated_records
from zslserver.service.jobs.publishing import publish

UNSEEN = WORLD.classes(~WORLD.seen)
ONES = np.ones(data.PROTOTYPE_WIDTH, np.float32)


@pytest.fixture(scope="module")
def growing(shared_server):
    """A trained classifier that tests may add classes to."""
    name = data.fill(shared_server.client)
    shared_server.train(name)
    return name


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.sqlite_only
def test_a_model_trained_with_no_unseen_class_predicts_new_ones_at_once(server, client, tmp_path, recipe):
    name = data.fill(client, WORLD.seen)
    first = server.train(name, **RECIPES[recipe])
    assert (first.unseen_count, first.metrics.t1, first.metrics.h) == (0, None, None)
    assert first.metrics.s > 45
    assert client.get_hardness(name).ranking.classes == []
    with refused("FAILED_PRECONDITION", "scope is 'unseen'"):
        client.classify(name, ROWS, scope="unseen")
    with refused("FAILED_PRECONDITION", "scope is 'unseen'"):
        client.export_onnx(name, tmp_path / "model.onnx", scope="unseen")

    assert client.register_classes(name, UNSEEN).version == 2
    assert data.unseen_accuracy(client, name) > 35  # chance is 12.5
    second = client.get_version(name)
    assert (second.number, second.job_id, second.unseen_count, second.metrics) == (2, first.job_id, 8, None)
    assert len(client.list_classes(name, version=1)) == client.get_version(name, 1).class_count == 24

    client.register_classes(name, {"huge": ONES * LARGEST_VALUE, "tiny": ONES * 2e-15})
    for scope in ("all", "unseen"):
        np.testing.assert_allclose(client.classify(name, ROWS, 34, scope).probabilities.sum(axis=1), 1, atol=1e-5)


def test_a_job_trains_on_its_snapshot_and_publishes_later_classes_too(server, trained, monkeypatch):
    client, name = server.client, data.fill(server.client, WORLD.seen)
    early, late = dict(list(UNSEEN.items())[:4]), dict(list(UNSEEN.items())[4:])
    server.train(name)
    job = client.submit_job(name, "gaussian")
    assert client.register_classes(name, early).version == 2
    client.upload_samples(name, data.noise(200), ["class 00"] * 200)

    def register_then_publish(*arguments):
        assert client.register_classes(name, late).version == 3
        assert client.classify(name, ROWS, scope=list(late)).version == 3
        publish(*arguments)

    monkeypatch.setattr("zslserver.jobs.attempt.publish", register_then_publish)
    server.run_job(job.id)
    monkeypatch.undo()
    version = client.wait_for_job(name, job.id)
    assert (version.number, version.live, version.class_count, version.unseen_count) == (4, True, 32, 8)
    assert client.classify(name, ROWS).version == 4
    served, expected = (
        data.probabilities(client, classifier, ROWS, WORLD.class_names) for classifier in (name, trained())
    )
    np.testing.assert_allclose(served, expected, atol=1e-3)


def test_a_stream_of_changes_cannot_starve_a_job(live, monkeypatch):
    job, added = live.submit(), []

    def change():
        added.append(f"meanwhile {len(added)}")
        live.change({"name": added[-1], "create": True, "prototype": ONES + len(added)})

    def build_and_be_overtaken(*arguments):
        if len(added) < 3:  # the third time, the job holds the lock
            change()
        return updated_records(*arguments)

    change()
    monkeypatch.setattr("zslserver.service.records.updated_records", build_and_be_overtaken)
    with patch.object(Session, "rollback", autospec=True, side_effect=Session.rollback) as rollback:
        assert live.finish(job) == 5
    assert (rollback.call_count, live.class_names()[32:]) == (2, added)


def test_concurrent_registrations_all_survive_and_no_answer_mixes_versions(client, growing):
    start, done = client.get_version(growing), threading.Event()

    def classify():
        answers = []
        while not (done.is_set() and answers):
            result = client.classify(growing, ROWS[:2], top_k=1000)
            answers.append((result.version, result.labels.shape[1]))
        return answers

    def register(number):
        version = client.register_classes(growing, {f"at once {number}": ONES + number}).version
        assert client.classify(growing, ROWS[:1], scope=[f"at once {number}"]).version >= version
        return version

    with ThreadPoolExecutor(6) as pool:
        callers = [pool.submit(classify) for _ in range(2)]
        try:
            versions = sorted(pool.map(register, range(12)))
        finally:
            done.set()
    assert versions == list(range(start.number + 1, start.number + 13))
    for answers in (caller.result() for caller in callers):
        assert answers == sorted(answers)
        assert {count - version for version, count in answers} == {start.class_count - start.number}


def test_one_version_answers_a_whole_batch(server, growing):
    request = inference_pb2.ClassifyRequest(classifier=growing, features=data.matrix(ROWS))
    messages = queue.SimpleQueue()
    replies = server.inference.ClassifyStream(iter(messages.get, None))

    def version(continues_batch):
        messages.put(inference_pb2.ClassifyStreamRequest(request=request, continues_batch=continues_batch))
        return next(replies).response.version

    try:
        before = version(continues_batch=False)
        server.client.register_classes(growing, {"in mid-stream": -ONES})
        assert [version(continues_batch=True), version(continues_batch=False)] == [before, before + 1]
    finally:
        messages.put(None)
