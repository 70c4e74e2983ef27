"""Callers that are too many, silent or slow."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from unittest.mock import Mock

import grpc
import pytest

from tests.server import data
from tests.server.harness import Server, refused, until
from zslapi.limits import MOST_OPEN_CALLS, RETRY_HINT
from zslapi.v1 import inference_pb2, jobs_pb2
from zslclient import Client, ZslError
from zslserver.errors import UnavailableError
from zslserver.service.jobs.tracking import watch_job
from zslserver.serving.budget import Budget
from zslserver.serving.pinned import MOST_WAITING_CALLS, PinnedVersions
from zslserver.serving.registry import Registry

pytestmark = pytest.mark.sqlite_only
ROW = data.ROWS[:1]


@pytest.fixture(scope="module")
def shared_server(new_url):
    with Server(new_url(), workers=0, flags=["--metrics-listen", "127.0.0.1:0"]) as running:
        yield running


def open_count(server, kind):
    return server.metrics()[f'zsl_open_calls{{kind="{kind}"}}']


@contextmanager
def silent_calls(server, method, kind, *messages):
    """As many as the limit allows. Each sends the messages, and then nothing."""
    done = threading.Event()

    def then_silence():
        yield from (message.SerializeToString() for message in messages)
        done.wait()

    until(lambda: not open_count(server, kind))
    calls = [server.channel.stream_stream(method)(then_silence()) for _ in range(MOST_OPEN_CALLS)]
    try:
        until(lambda: open_count(server, kind) == MOST_OPEN_CALLS)
        yield calls
    finally:
        for call in calls:
            call.cancel()
        done.set()
    until(lambda: not open_count(server, kind))


def test_streams_starve_no_other_call(server, client, trained):
    name = trained()
    job = client.submit_job(data.fill(client))
    watch = jobs_pb2.WatchJobRequest(classifier=job.classifier, job_id=job.id)
    with (
        silent_calls(server, "/zsl.v1.InferenceService/ClassifyStream", "classification stream"),
        silent_calls(server, "/zsl.v1.ClassifierService/UploadSamples", "transfer"),
        silent_calls(server, "/grpc.health.v1.Health/Watch", "health watch"),
        silent_calls(server, "/zsl.v1.JobService/WatchJob", "watch", watch),
    ):
        assert server.is_serving()
        assert client.classify(name, ROW).version == client.get_classifier(name).live_version == 1
        with refused("RESOURCE_EXHAUSTED", f"{MOST_OPEN_CALLS} watch calls"):
            next(client.watch_job(job.classifier, job.id))


def test_many_watches_poll_less_often(server, client):
    job, pauses = client.submit_job(data.fill(client)), []
    stopping = Mock(wait=lambda seconds: pauses.append(seconds) or True)
    backend = Mock(database=server.database, stopping=stopping, open_watches=set())
    watches = [watch_job(backend, job.classifier, job.id, lambda: True) for _ in range(80)]
    assert [next(watch)[0].id for watch in watches] == [job.id] * 80
    for watch in watches:
        with pytest.raises(UnavailableError):  # after one pause
            next(watch)
    assert (pauses[0], pauses[40], pauses[-1]) == (2.0, 1.0, 0.1)


def test_a_full_server_refuses_at_once_and_then_ends_the_longest_idle_call(server, client, trained):
    request = inference_pb2.ClassifyRequest(classifier=trained(), features=data.matrix(ROW))
    with silent_calls(server, "/zsl.v1.InferenceService/Classify", "classification") as calls:
        with pytest.raises(grpc.RpcError) as caught:
            server.inference.Classify(request)
        assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert RETRY_HINT in dict(caught.value.trailing_metadata())
        assert server.is_serving()
        with Client(server.address, retries=20) as patient:
            assert patient.classify(trained(), ROW).version == 1
        until(lambda: any(call.done() for call in calls))
        assert [call.code() for call in calls if call.done()] == [grpc.StatusCode.CANCELLED]


def test_calls_that_wait_for_a_model_leave_room_for_others(server, trained, live):
    registry = Registry(server.database, Budget(1 << 30))
    versions = PinnedVersions(server.database, registry)
    loaded = versions.get(trained(), 0)
    with ThreadPoolExecutor(MOST_OPEN_CALLS) as pool, registry.lock(live.name):
        calls = [pool.submit(versions.get, live.name, 0) for _ in range(MOST_WAITING_CALLS + 1)]
        assert isinstance(next(as_completed(calls)).exception(), UnavailableError)
        assert versions.get(trained(), 0) is loaded
    assert sum(call.exception() is None for call in calls) == MOST_WAITING_CALLS


def test_a_stream_that_is_idle_keeps_its_place_while_there_is_room(server, trained):
    request = inference_pb2.ClassifyRequest(classifier=trained(), features=data.matrix(ROW))
    method, first = "/zsl.v1.InferenceService/ClassifyStream", inference_pb2.ClassifyStreamRequest(request=request)

    def one_more():
        with suppress(ZslError):
            return list(server.client.classify_stream(trained(), [ROW]))

    with silent_calls(server, method, "classification stream", first) as calls:
        assert all(map(next, calls))
        until(one_more)
        until(lambda: open_count(server, "classification stream") == MOST_OPEN_CALLS - 1)
        assert one_more()
        assert sum(call.done() for call in calls) == 1
