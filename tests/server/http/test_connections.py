"""Callers that are slow, silent or too large, and what is assumed of uvicorn. Run these before raising its bound."""

import socket
import threading
import time
from unittest.mock import Mock

import pytest

from tests.server.harness import until
from tests.server.http.web import Web, head, read_answer, read_to_the_end
from zslserver.http import limits
from zslserver.http.replies import Reply
from zslserver.http.server import HttpServer
from zslserver.rpc.admission.rules import Admission

HEALTH = head("/health", method="GET")
LIST = "/zsl.v1.JobService/ListWorkers"
STALL_SECONDS = 0.1


@pytest.fixture
def impatient(monkeypatch, caplog):
    """A server in this process, with no database, that soon gives up on a caller. Its `/` is large and can be held."""

    async def large(call):
        await call.on_thread(web.released.wait)
        return Reply(bytes(32 << 20))

    monkeypatch.setattr(limits, "STALL_SECONDS", STALL_SECONDS)
    monkeypatch.setattr("zslserver.http.routes.console.page", large)
    listener, admission = socket.create_server(("127.0.0.1", 0)), Admission(None, None)
    options = Mock(certificate=None, require_keys=False, allow_origin=(), allow_host=(), http_listen=None)
    server, web = (
        HttpServer(listener, Mock(), Mock(), admission, options),
        Web(f"127.0.0.1:{listener.getsockname()[1]}"),
    )
    web.released, web.open_count = threading.Event(), lambda: sum(lane.open_count for lane in admission.lanes.values())
    server.start()
    yield web
    web.released.set()
    until(lambda: not web.open_count())
    server.stop(1).wait()
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"] == []


@pytest.mark.parametrize("start", [b"", HEALTH[:-2], head(LIST, "Content-Length: 100") + b"{"])
def test_a_silent_caller_is_dropped(impatient, start):
    with impatient.socket(start) as opened:
        assert read_to_the_end(opened) == b""


@pytest.mark.parametrize("start", [HEALTH[:-2] + b"Slow: ", head(LIST, "Content-Length: 1000000")])
def test_a_caller_that_trickles_is_dropped(impatient, start):
    with impatient.socket(start) as opened, pytest.raises(ConnectionError):
        until(lambda: opened.sendall(b"a"))


def test_a_caller_that_never_reads_its_reply_is_dropped(impatient):
    with impatient.socket(head("/", method="GET")) as opened:
        until(impatient.open_count)
        impatient.released.set()
        until(lambda: not impatient.open_count())
        assert 0 < len(read_to_the_end(opened)) < 32 << 20


def test_a_slow_answer_and_a_pause_between_calls_are_not_the_callers_fault(impatient, monkeypatch):
    with impatient.socket(head("/", method="HEAD")) as opened:
        time.sleep(5 * STALL_SECONDS)
        impatient.released.set()
        assert opened.recv(1000).startswith(b"HTTP/1.1 200")
        time.sleep(5 * STALL_SECONDS)
        opened.sendall(HEALTH)
        assert read_answer(opened).ok == {"status": "SERVING"}


def test_a_caller_may_leave_with_calls_pipelined(impatient):
    with impatient.socket(head("/", method="GET") + 3 * HEALTH):
        until(impatient.open_count)
    impatient.released.set()
    with impatient.socket(3 * HEALTH + head("/health", "Connection: close", method="GET")) as opened:
        assert read_to_the_end(opened).count(b'"SERVING"') == 4
    with impatient.socket(2 * limits.MOST_PIPELINED_CALLS * HEALTH) as opened:
        assert read_to_the_end(opened) == b""


def test_a_body_past_the_limit_is_refused_before_its_end(web):
    with web.socket(head("/models/x", f"Content-Length: {limits.BODY_BYTES + 1}")) as opened:
        read_answer(opened).refused(413, "resource_exhausted", "over 64 MiB")
    with web.socket(head("/models/x", "Transfer-Encoding: chunked")) as opened:
        for _ in range((limits.BODY_BYTES >> 20) + 1):
            opened.sendall(b"100000\r\n%s\r\n" % bytes(1 << 20))
        read_answer(opened).refused(413, "resource_exhausted", "over 64 MiB")


def test_endless_headers_are_refused(web):
    for start in (HEALTH[:-2], head(LIST, "Transfer-Encoding: chunked") + b"0\r\n"):
        with web.socket(start) as opened:
            web.get("/health")  # so that the start has been read
            opened.sendall(b"Long: " + b"a" * (limits.HEAD_BYTES - 5))
            read_answer(opened).refused(431, "resource_exhausted", "64 KiB")


@pytest.mark.parametrize(
    "start",
    [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        head("/models/Vögel"),
        head("localhost:1", method="CONNECT"),
        head(LIST, "Content-Length: 2", "Transfer-Encoding: chunked"),
    ],
)
def test_what_is_not_http_gets_an_error_in_json(web, start):
    with web.socket(start) as opened:
        read_answer(opened).refused(400, "invalid_argument", "not valid HTTP/1.1")
