"""Deadlines and retries, through a relay that drops chosen replies."""

import asyncio
import socket
import threading
from contextlib import ExitStack, suppress

import grpc
import numpy as np
import pytest

from tests.worlds import SMALL_GAN
from zslclient import AsyncClient, Client, ZslError


class Relay:
    """Once `cuts(data)` is true of something that the server sends, that data is dropped and its connection ends."""

    def __init__(self, address):
        host, port = address.split(":")
        self._server, self._listener = (host, int(port)), socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.cuts, self.cut_count = None, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError), ExitStack() as sockets:
            while True:
                caller = sockets.enter_context(self._listener.accept()[0])
                server = sockets.enter_context(socket.create_connection(self._server))
                for ends in [(caller, server, False), (server, caller, True)]:
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target, is_reply):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_reply and self.cuts and self.cuts(data):
                    self.cuts, self.cut_count = None, self.cut_count + 1
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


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
