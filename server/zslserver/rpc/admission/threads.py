"""Runs quick calls one after another on a few threads, since many threads would compete for the interpreter's lock."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

Call = Callable[[], object]
_Inbox = SimpleQueue[Call]  # each thread has one, and waits on it for its next call

_FEWEST_CALLS_A_CHECK = 4  # the queue has stalled if fewer calls than this end between two checks
_CHECK_SECONDS = 0.01
_this_thread = threading.local()


def step_aside() -> None:
    """Say that the call on this thread is about to wait, so that the calls queued behind it go on without it."""
    if release := getattr(_this_thread, "release", None):
        release()


class Scheduler:
    """A few threads serve a queue of calls. If the queue stalls, every call in it gets a thread at once."""

    def __init__(self, name: str, most_queue_threads: int) -> None:
        self.open_count = 0
        self._name, self._most_queue_threads, self._ended_count = name, most_queue_threads, 0
        self._queue_threads: set[_Inbox] = set()  # the busy threads that will take a queued call next
        self._idle_threads: list[_Inbox] = []
        self._queue: deque[Call] = deque()
        self._lock, self._has_queue = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch_for_stalls, name=name, daemon=True).start()

    def run(self, call: Call) -> None:
        with self._lock:
            self.open_count += 1
            if len(self._queue_threads) < self._most_queue_threads:
                self._queue_threads.add(self._start(call))
                return
            self._queue.append(call)
            if not self._has_queue.is_set():
                self._has_queue.set()

    def _start(self, call: Call) -> _Inbox:
        if self._idle_threads:
            inbox = self._idle_threads.pop()  # the thread that ran last is the likeliest to have warm caches
        else:
            threading.Thread(target=self._work, args=[inbox := _Inbox()], name=self._name, daemon=True).start()
        inbox.put(call)
        return inbox

    def _work(self, inbox: _Inbox) -> None:
        _this_thread.release = partial(self._release, inbox)
        while True:
            inbox.get()()  # it cannot raise: gRPC wraps each call, and catches its errors
            with self._lock:
                self.open_count -= 1
                self._ended_count += 1
                if self._queue and inbox in self._queue_threads:
                    inbox.put(self._queue.popleft())
                else:
                    self._queue_threads.discard(inbox)
                    self._idle_threads.append(inbox)

    def _release(self, inbox: _Inbox) -> None:
        with self._lock:
            self._queue_threads.discard(inbox)
            if self._queue and len(self._queue_threads) < self._most_queue_threads:
                self._queue_threads.add(self._start(self._queue.popleft()))

    def _watch_for_stalls(self) -> None:
        while self._has_queue.wait():
            ended_before = self._ended_count
            time.sleep(_CHECK_SECONDS)
            with self._lock:
                if self._queue and self._ended_count - ended_before < _FEWEST_CALLS_A_CHECK:
                    self._queue_threads.clear()  # so that later calls do not wait behind the slow ones
                    while self._queue:
                        self._start(self._queue.popleft())
                if not self._queue:
                    self._has_queue.clear()
