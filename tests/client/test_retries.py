"""Deadlines and retries, through a relay that drops chosen replies or goes silent."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import grpc
import numpy as np
import pytest

from tests.relay import Relay
from tests.server.harness import until
from tests.worlds import SMALL_GAN
from zslclient import AsyncClient, Client, ZslError
from zslclient.transport import from_wire


class Awaited:
    """An `AsyncClient`, called like a `Client`."""

    def __init__(self, *arguments, **options):
        self._runner, self._client = asyncio.Runner(), AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        return lambda *arguments, **options: self._runner.run(getattr(self._client, name)(*arguments, **options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self._runner.close()


@pytest.fixture
def relay(address):
    running = Relay(address)
    yield running
    running.close()


@pytest.fixture(params=[Client, Awaited])
def connect(request):
    return request.param


def test_a_write_whose_reply_is_lost_takes_effect_once(relay, client, live, world, connect):
    before = client.get_classifier(live)
    with connect(relay.address) as relayed:
        relay.cuts = lambda data: b"Snowy Owl" in data
        assert relayed.register_classes(live, {"Snowy Owl": -world.prototypes[0]}).version == before.live_version + 1
        relay.cuts = lambda _: client.get_classifier(live).unlabeled_count
        assert relayed.upload_samples(live, world.features[:7]) == 7
    after = client.get_classifier(live)
    assert (relay.cut_count, after.live_version, after.unlabeled_count) == (2, before.live_version + 1, 7)


def test_reads_start_over(relay, client, trained, world, tmp_path, connect):
    rows = np.resize(world.features, (20_000, world.features.shape[1]))
    with connect(relay.address) as relayed:
        for batch in (rows[:1], rows):
            relay.cuts = lambda data: b"class " in data
            np.testing.assert_array_equal(
                relayed.classify(trained, batch).labels, client.classify(trained, batch).labels
            )
        relay.cuts = lambda data: b"class_names" in data
        relayed.export_onnx(trained, tmp_path / "relayed.onnx")
    client.export_onnx(trained, tmp_path / "direct.onnx")
    assert (tmp_path / "relayed.onnx").read_bytes() == (tmp_path / "direct.onnx").read_bytes()
    assert relay.cut_count == 3


def test_a_watch_resumes_and_repeats_no_step(relay, client, imported, connect):
    steps = []

    def note(_, new):
        if new and not steps:
            relay.cuts = lambda data: imported.encode() in data
        steps.extend(new)

    with connect(relay.address) as relayed:
        version = relayed.train(imported, "f-clswgan", settings=SMALL_GAN, on_update=note)
    assert relay.cut_count == 1
    assert [steps] == [update for _, update in client.watch_job(imported, version.job_id)]


def test_a_stream_resumes_in_the_middle_of_a_batch(relay, client, live, world, monkeypatch):
    rows, sizes = np.resize(world.features, (40_000, world.features.shape[1])), []
    expected = client.classify(live, rows)
    monkeypatch.setattr(from_wire, "classification", read_piece := Mock(wraps=from_wire.classification))

    def near_the_end_and_after_a_change(data):
        sizes.append(len(data))
        if sum(sizes) < 7 * len(rows):  # a row's answer takes 8 bytes
            return False
        until(lambda: read_piece.called)
        return client.register_classes(live, {"Snowy Owl": -world.prototypes[0]})

    with Client(relay.address) as relayed:
        relay.cuts = near_the_end_and_after_a_change
        (result,) = relayed.classify_stream(live, [rows])
    assert (relay.cut_count, result.version) == (1, expected.version)
    np.testing.assert_array_equal(result.probabilities, expected.probabilities)


def test_a_stream_reads_only_so_far_ahead_of_a_slow_reader(client, trained, world, monkeypatch):
    rows, taken = world.features[:10], []
    monkeypatch.setattr("zslclient.transport.streams._MOST_KEPT_BYTES", 3 * rows.astype(np.float32).nbytes)
    threads = set()

    def batches():
        threads.add(threading.current_thread())
        while True:
            taken.append(rows)
            yield rows

    results = client.classify_stream(trained, batches())
    for read_count in range(1, 10):
        next(results)
        client.classify(trained, rows)  # time for the stream to run ahead
        assert len(taken) <= read_count + 3
    results.close()
    until(lambda: not any(thread.is_alive() for thread in threads))


def test_a_watch_leaves_a_server_that_has_gone_silent(relay, client, imported, connect, monkeypatch):
    monkeypatch.setattr("zslclient.transport.endpoint._PING_AFTER_SECONDS", 0.2)
    monkeypatch.setattr("zslclient.transport.endpoint._ANSWER_SECONDS", 0.5)
    job = client.submit_job(imported, needs_gpu=True)

    def go_silent(update, _):
        if update.state == "queued":
            relay.go_silent()
            client.cancel_job(imported, job.id)

    with connect(relay.address, retries=20) as relayed, pytest.raises(ZslError, match=f"job {job.id} was cancelled"):
        relayed.wait_for_job(imported, job.id, on_update=go_silent)


def test_a_cancelled_call_is_retried_unless_its_client_closed():
    contexts, closed = [], threading.Event()

    def cancel_the_first(_, context):
        contexts.append(context)
        context.cancel() if len(contexts) == 1 else closed.wait()

    server = grpc.server(ThreadPoolExecutor(2))
    handlers = {"ListWorkers": grpc.unary_unary_rpc_method_handler(cancel_the_first)}
    server.add_registered_method_handlers("zsl.v1.JobService", handlers)
    client = Client(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.list_workers)
        until(lambda: len(contexts) == 2 or call.done())
        client.close()
    closed.set()
    server.stop(None).wait()
    assert (len(contexts), call.exception().code) == (2, grpc.StatusCode.CANCELLED)


def test_retries_can_be_turned_off(relay, trained, world, connect):
    relay.cuts = lambda data: b"class " in data
    with connect(relay.address, retries=0) as relayed, pytest.raises(ZslError, match="no server answers"):
        relayed.classify(trained, world.features[0])


def test_a_server_that_never_answers_meets_the_deadline(connect):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        with connect(address, timeout=0.1) as waiting:
            for call in (waiting.classify, waiting.upload_samples):
                with pytest.raises(ZslError, match="in time") as caught:
                    call("birds", [[1.0]])
                assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
        with Client(address) as patient, pytest.raises(ZslError, match="in time"):
            patient.with_timeout(0.1).list_classifiers()


def test_a_huge_timeout_is_no_limit(address):
    with Client(address, timeout=1e30) as patient:
        assert patient.list_workers() is not None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"timeout": 0}, "timeout is 0"),
        ({"timeout": "5"}, "timeout is '5'"),
        ({"address": "one:50051,other:50051"}, "several servers"),
        ({"retries": -1}, "retries is -1"),
        ({"api_key": "two words"}, "not one word"),
        ({"ca_file": "no such file"}, "cannot read the CA file"),
        ({"ca_file": __file__}, "holds no certificate"),
        ({"ca_file": __file__, "tls": False}, "leave one"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(ZslError, match=words):
        Client(**options)
