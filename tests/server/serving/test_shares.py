"""Each caller's share of the places and of the bytes, on both ports."""

import itertools
import math
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from time import monotonic
from types import SimpleNamespace
from unittest.mock import Mock

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest

from tests.server.harness import refused, until
from tests.server.http.web import Web, head, read_to_the_end
from zslapi.limits import CHANNEL_OPTIONS
from zslapi.v1.classifiers_pb2 import UndoRequest
from zslserver.http import limits
from zslserver.http.server import HttpServer
from zslserver.multiprocess.handover import Sender
from zslserver.multiprocess.relay import Relay
from zslserver.rpc.admission.interceptor import AdmissionInterceptor
from zslserver.rpc.admission.pause import Pause
from zslserver.rpc.admission.policy import CallKind, Policy, rpc
from zslserver.rpc.admission.rules import Admission
from zslserver.rpc.admission.shares import Holder, Pool
from zslserver.rpc.admission.unfinished import UnfinishedMessages

SHARE = 4 << 20
LIST = "/zsl.v1.JobService/ListWorkers"
NO_PROXY = [("grpc.enable_http_proxy", 0)]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's loopback addresses and Unix sockets")


def take_all(pool, caller, amount=1):
    holders = []
    while pool.take(holder := Holder(caller), amount):
        holder.context = Mock()
        holders.append(holder)
    return holders


def test_a_caller_may_hold_as_much_as_it_leaves_free():
    pool = Pool(256)
    held = [take_all(pool, caller) for caller in "abcd"]
    assert list(map(len, held)) == [256, 128, 64, 32]
    for holder in held[0] * 2:  # the second time changes nothing
        pool.give_back(holder)
    assert (pool.used, len(take_all(pool, "d"))) == (224, 128)


def test_only_idle_calls_of_a_caller_with_more_make_room():
    pool = Pool(40)
    large, small = take_all(pool, "large", 10), take_all(pool, "small", 10)
    small[0].waiting_since, large[0].waiting_since = monotonic() - 60, monotonic() + 60
    assert not pool.take(Holder("large"), 10)
    large[1].waiting_since, large[2].waiting_since = monotonic() - 10, monotonic() - 20
    assert not pool.take(Holder("small"), 31)  # all the idle calls would not be enough
    assert pool.take(Holder("small"), 5)
    assert [holder for holder in large + small if holder.context.cancel.called] == [large[2]]
    assert pool.used == 55


@rpc(None)
def large_write(request: UndoRequest, _):
    return bytes(3 * SHARE)


@pytest.fixture
def ports():
    """Both ports in this process, with a small share of bytes. The RPC `Grow` answers with as many bytes as asked."""
    admission, pause = Admission(None, None), Pause()
    admission.message_bytes = Pool(SHARE, idle_seconds=math.inf)
    server = grpc.server(ThreadPoolExecutor(1), interceptors=[AdmissionInterceptor(admission, pause)])
    grow = grpc.unary_unary_rpc_method_handler(
        lambda request, _: bytes(int(request.service)), HealthCheckRequest.FromString, bytes
    )
    write = grpc.unary_unary_rpc_method_handler(large_write, UndoRequest.FromString, bytes)
    server.add_registered_method_handlers("Test", {"Grow": grow, "Write": write})
    address, listener = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", socket.create_server(("127.0.0.1", 0))
    channels = socket.socketpair()
    relay = Relay(channels[1])
    if sys.platform == "linux":
        server.add_insecure_port(relay.target)
    options = Mock(certificate=None, require_keys=False, allow_origin=(), allow_host=(), http_listen=None)
    http, web = HttpServer(listener, Mock(), Mock(), admission, options), Web(f"127.0.0.1:{listener.getsockname()[1]}")
    for each in (server, http, relay):
        each.start()
    with grpc.insecure_channel(address, [*NO_PROXY, *CHANNEL_OPTIONS]) as channel, channels[0]:
        yield SimpleNamespace(admission=admission, pause=pause, channel=channel, web=web, sender=Sender(channels[0]))
        relay.refuse_new()
    until(lambda: not admission.message_bytes.used and not any(lane.open_count for lane in admission.lanes.values()))
    server.stop(None).wait()
    http.stop(1).wait()


def asking_for(size, digits=0):
    return HealthCheckRequest(service=str(size).rjust(digits)).SerializeToString()


@on_linux
def test_both_ports_share_a_callers_bytes_and_leave_some_for_another(ports):
    grow, large = ports.channel.unary_unary("/Test/Grow"), 1 << 20
    start = head(LIST, "Content-Type: application/json", f"Content-Length: {SHARE}")
    with ports.web.socket(start + bytes(SHARE - 1)):
        until(lambda: ports.admission.message_bytes.used == SHARE - 1)
        for request in (asking_for(1, digits=large), asking_for(large)):
            with refused("RESOURCE_EXHAUSTED", "a caller's messages"):
                grow(request)
        assert grow(asking_for(1000)) == bytes(1000)
        answer = ports.web.post(LIST, bytes(large), {"Content-Type": "application/json"})
        answer.refused(429, "resource_exhausted", "a caller's messages")
        assert answer.headers["retry-after"] == "1"
        with closing(HTTPConnection(ports.web.address, source_address=("127.0.0.2", 0))) as other:
            other.request("POST", LIST, bytes(large), {"Content-Type": "application/json"})
            assert other.getresponse().status == 400  # so it was read
    until(lambda: not ports.admission.message_bytes.used)
    assert grow(asking_for(large, digits=large)) == bytes(large)


def test_a_write_is_answered_even_if_its_reply_finds_no_room(ports, monkeypatch):
    assert len(ports.channel.unary_unary("/Test/Write")(b"")) == 3 * SHARE
    done = SimpleNamespace(version=1, first_new_id=1, outlooks=[], warnings=["x" * 3 * SHARE], taken=None)
    monkeypatch.setattr("zslserver.rpc.classifiers.change_classes", lambda *_: done)
    path, body = "/zsl.v1.ClassifierService/RegisterClasses", b'{"classes": [{"name": "owl"}]}'
    assert ports.web.post(path, body, {"Content-Type": "application/json"}).status == 200


def test_a_few_idle_streams_are_not_blamed_for_more_memory_than_they_can_hold(monkeypatch):
    admission, growth = Admission(None, None), itertools.count(step=8 << 30)
    monkeypatch.setattr("psutil.net_io_counters", lambda: SimpleNamespace(bytes_recv=next(growth)))
    watch, context = UnfinishedMessages(admission, lambda: -next(growth)), Mock()

    def checked_with_more(count):
        for _ in range(count):
            ticket = admission.admit(Policy(None, CallKind.CLASSIFICATION_STREAM), None, "caller")
            ticket.context, ticket.waiting_since, ticket.is_receiving = context, 0, True
        watch.check()
        watch.check()
        return context.cancel.called

    assert [checked_with_more(16), checked_with_more(1)] == [False, True]


def test_a_message_of_another_kind_is_refused(ports):
    with refused("INVALID_ARGUMENT", "not this call's message"):
        ports.channel.unary_unary("/Test/Grow")(b"\xff")


@on_linux
def test_a_relayed_caller_is_known_by_its_own_address(ports):
    done, places = threading.Event(), ports.admission.lanes[CallKind.MANAGEMENT].places
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        channel = stack.enter_context(grpc.insecure_channel(f"127.0.0.1:{listener.getsockname()[1]}", NO_PROXY))
        stack.callback(done.set)
        calls = [each.stream_unary("/Test/Grow").future(iter(done.wait, True)) for each in (channel, ports.channel)]
        with listener.accept()[0] as connection:
            assert ports.sender.send(connection)
        stack.enter_context(ports.web.socket(head(LIST, "Content-Type: application/json", "Content-Length: 1")))
        until(lambda: sum(holder.waiting_since < math.inf for holder in places.holders.copy()) == len(calls) + 1)
        assert {holder.caller for holder in places.holders} == {"127.0.0.1"}


def test_only_so_many_connections_may_be_in_long_headers(ports, monkeypatch):
    monkeypatch.setattr(limits, "MOST_LONG_HEADS", 1)
    monkeypatch.setattr(limits, "STALL_SECONDS", 1000)
    start = head("/openapi.json", "Padding: " + "x" * limits.SHORT_HEAD_BYTES, method="HEAD")[:-2]
    with ports.web.socket(start) as first:
        assert ports.web.get("/health").status == 200  # by now it has read the first
        with ports.web.socket(start) as second:
            assert read_to_the_end(first) == b""
            second.sendall(b"\r\n")
            assert second.recv(12) == b"HTTP/1.1 200"


def test_a_pause_holds_new_calls_until_its_end(ports):
    with ports.pause.once_quiet():
        call = ports.channel.unary_unary("/Test/Grow").future(asking_for(1))
        until(lambda: ports.admission.lanes[CallKind.MANAGEMENT].open_count)
        with pytest.raises(grpc.FutureTimeoutError):
            call.result(0.1)
    assert call.result() == b"\0"
