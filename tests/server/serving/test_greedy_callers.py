"""A real server with keys, and callers who would take all its places or its memory."""

import threading
from contextlib import ExitStack, closing

import grpc
import psutil
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest

from tests.relay import Relay
from tests.server import data
from tests.server.harness import Server, output_of, refused, until
from zslapi.limits import MOST_OPEN_CALLS
from zslapi.v1.encoders_pb2 import UploadEncoderRequest
from zslapi.v1.inference_pb2 import ClassifyRequest, ClassifyStreamRequest
from zslclient import Client
from zslserver.rpc.open_inference.messages import message_class

pytestmark = pytest.mark.sqlite_only
ROW = data.ROWS[:1]
STREAM, CHECK = "/zsl.v1.InferenceService/ClassifyStream", "/grpc.health.v1.Health/Check"
LARGE = 32 << 20
PADDING = b"\xfa\x7f\x80\x80\x80\x10" + bytes(LARGE)  # a field of that size, with a number that no message has


@pytest.fixture(scope="module")
def locked(new_url):
    """Its own client has one key, and `greedy` is another. It has no others' encoders to load, which take memory."""
    url = new_url()
    keys = [output_of("keys", "create", who, "--role", "admin", "--database-url", url) for who in ("own", "greedy")]
    with Server(url, workers=0, flags=["--require-keys", "--metrics-listen", "127.0.0.1:0"]) as running:
        running.client.close()
        running.client = Client(running.address, api_key=keys[0], retries=0)
        running.greedy = [("authorization", f"Bearer {keys[1]}")]
        yield running
        assert "Traceback" not in running.log


@pytest.fixture(scope="module")
def name(locked):
    name = data.fill(locked.client)
    locked.train(name)
    return name


@pytest.fixture
def start(locked):
    """A function that starts a call with the greedy key, which sends some messages and then nothing."""
    done = threading.Event()

    def then_silence(messages):
        yield from messages
        done.wait()

    with ExitStack() as stack:
        stack.callback(done.set)

        def started(method, *messages):
            call = locked.channel.stream_stream(method)(then_silence(messages), metadata=locked.greedy)
            stack.callback(call.cancel)
            return call

        yield started


def open_count(server, kind):
    return server.metrics()[f'zsl_open_calls{{kind="{kind}"}}']


def one_row(name):
    return ClassifyStreamRequest(
        request=ClassifyRequest(classifier=name, features=data.matrix(ROW))
    ).SerializeToString()


def test_idle_streams_keep_no_message(locked, start, name):
    process = psutil.Process(locked.process.pid)
    locked.client.classify(name, ROW)
    before = process.memory_info().rss
    echoed = message_class("ModelInferRequest")(id="x" * LARGE).SerializeToString()
    assert next(start(STREAM, one_row(name) + PADDING))
    assert len(next(start("/inference.GRPCInferenceService/ModelStreamInfer", echoed))) > LARGE
    file = UploadEncoderRequest(kind="text", path="weights", data=bytes(LARGE)).SerializeToString()
    uploads = [start("/zsl.v1.EncoderService/UploadEncoder", file)]
    until(lambda: process.io_counters().write_chars > LARGE)
    target = data.create(locked.client)
    rows = data.upload_message(target, data.noise(1)).SerializeToString() + PADDING
    uploads.append(start("/zsl.v1.ClassifierService/UploadSamples", rows))
    until(lambda: locked.query("SELECT 1 FROM sample_batches WHERE classifier_id = :id", id=locked.id_of(target)))
    until(lambda: process.memory_info().rss - before < 0.8 * LARGE)
    assert not any(upload.done() for upload in uploads)


def test_one_keys_streams_leave_room_for_anothers(locked, start, name):
    until(lambda: not open_count(locked, "classification stream"))
    streams = [start(STREAM, one_row(name)) for _ in range(MOST_OPEN_CALLS)]
    assert all(map(next, streams))
    assert [result.version for result in locked.client.classify_stream(name, [ROW, ROW])] == [1, 1]
    assert not any(stream.done() for stream in streams)


def test_silent_health_calls_shut_out_no_real_one(locked, start):
    silent = [start(CHECK) for _ in range(MOST_OPEN_CALLS)]
    until(lambda: open_count(locked, "health") == len(silent))
    assert locked.is_serving()
    until(lambda: sum(call.done() for call in silent) == 1)


@pytest.mark.parametrize(
    "method",
    [
        CHECK,
        "/grpc.health.v1.Health/Watch",
        "/inference.GRPCInferenceService/ServerLive",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
        "/zsl.v1.JobService/WatchJob",
    ],
)
def test_calls_that_take_only_names_take_little(start, method):
    with refused("RESOURCE_EXHAUSTED", "over 64 KiB"):
        next(start(method, HealthCheckRequest(service="x" * 70_000).SerializeToString()))


def test_unfinished_messages_with_no_key_are_cancelled(locked):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    calls = []
    with closing(Relay(locked.address, most_bytes=LARGE - (1 << 20))) as relay, ExitStack() as stack:
        while not any(call.done() for call in calls) and len(calls) < 12:
            channel = stack.enter_context(grpc.insecure_channel(relay.address, options))
            calls.append(channel.unary_unary(CHECK).future(PADDING))
            until(lambda: relay.stalled_count == len(calls) or any(call.done() for call in calls))
        assert until(lambda: [call.code() for call in calls if call.done()])[0] == grpc.StatusCode.CANCELLED
        assert "unfinished messages take" in locked.log
