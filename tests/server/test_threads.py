import threading
from queue import SimpleQueue

from tests.server.harness import until
from zslserver.rpc.admission.threads import Threads


def test_quick_calls_take_turns_in_order(monkeypatch):
    monkeypatch.setattr("zslserver.rpc.admission.threads._FEWEST_ENDS_A_TICK", 0)
    threads, go, ran = Threads("test", 1), threading.Event(), []
    threads.run(go.wait)
    for index in range(50):
        threads.run(lambda index=index: ran.append((index, threading.get_ident())))
    assert (threads.open_count, ran) == (51, [])
    go.set()
    until(lambda: not threads.open_count)
    assert ran == [(index, ran[0][1]) for index in range(50)]


def test_calls_that_hang_hold_up_no_other():
    threads, go, answers = Threads("test", 2), threading.Event(), SimpleQueue()
    for hung in range(10, 40, 10):
        for _ in range(10):
            threads.run(go.wait)
        threads.run(lambda: answers.put(True))
        assert answers.get(timeout=60)
        until(lambda hung=hung: threads.open_count == hung)
    go.set()
    until(lambda: not threads.open_count)
