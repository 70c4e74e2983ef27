"""The threads that run calls, and what they assume of gRPC. Run these before raising the bound on grpcio's version."""

import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import grpc
import pytest

from tests.server.harness import refused, until
from zslserver.rpc.admission.lanes import Lane
from zslserver.rpc.admission.policy import CallKind
from zslserver.rpc.admission.threads import Scheduler


def test_quick_calls_run_in_order_on_one_thread(monkeypatch):
    monkeypatch.setattr("zslserver.rpc.admission.threads._FEWEST_CALLS_A_CHECK", 0)
    scheduler, release, ran = Scheduler("test", 1), threading.Event(), []
    scheduler.run(release.wait)
    for index in range(50):
        scheduler.run(lambda index=index: ran.append((index, threading.get_ident())))
    assert (scheduler.open_count, ran) == (51, [])
    release.set()
    until(lambda: not scheduler.open_count)
    assert ran == [(index, ran[0][1]) for index in range(50)]


def test_calls_that_hang_hold_up_no_other():
    scheduler, release, answers = Scheduler("test", 2), threading.Event(), SimpleQueue()
    for hung in range(10, 40, 10):
        for _ in range(10):
            scheduler.run(release.wait)
        scheduler.run(lambda: answers.put(True))
        assert answers.get(timeout=60)
        until(lambda hung=hung: scheduler.open_count == hung)
    release.set()
    until(lambda: not scheduler.open_count)


@pytest.mark.parametrize("shape", ["stream_unary", "stream_stream"])
def test_grpc_runs_a_call_in_its_lane_and_catches_its_error(shape):
    lane, observed = Lane(CallKind.TRANSFER), []

    def fail(requests, context):
        observed.append((threading.current_thread().name, lane.scheduler.open_count))
        raise ValueError("the handler's error")

    fail.experimental_thread_pool = lane
    server = grpc.server(ThreadPoolExecutor(1))
    server.add_registered_method_handlers("Test", {"Fail": getattr(grpc, f"{shape}_rpc_method_handler")(fail)})
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    try:
        # The caller hears of the error only if gRPC keeps the call open, though the lane's future is already done.
        with channel, refused("UNKNOWN", "the handler's error"):
            channel.unary_unary("/Test/Fail")(b"", timeout=60)
    finally:
        server.stop(None).wait()
    assert observed == [("transfer", 1)], "grpcio no longer runs a handler on its experimental_thread_pool"
    until(lambda: not lane.scheduler.open_count)  # an error that escaped gRPC's wrapper would leave the call counted
