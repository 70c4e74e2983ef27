"""Threads for calls. Quick calls take turns on a few of them, since many would only fight over the interpreter."""

import threading
import time
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

Call = Callable[[], object]
_Inbox = SimpleQueue[Call]

_TICK_SECONDS = 0.01
_FEWEST_ENDS_A_TICK = 4


class Threads:
    """A call queues only while the queue moves fast. Once it slows, each call in it gets a thread of its own."""

    def __init__(self, name: str, most_runners: int) -> None:
        self.open_count = 0
        self._name, self._most_runners, self._end_count = name, most_runners, 0
        self._runners: set[_Inbox] = set()  # the threads that go on to a queued call
        self._resting: list[_Inbox] = []
        self._queue: deque[Call] = deque()
        self._lock, self._has_queue = threading.Lock(), threading.Event()
        threading.Thread(target=self._release_when_slow, name=name, daemon=True).start()

    def run(self, call: Call) -> None:
        with self._lock:
            self.open_count += 1
            if len(self._runners) < self._most_runners:
                self._runners.add(self._start(call))
                return
            self._queue.append(call)
            if not self._has_queue.is_set():
                self._has_queue.set()

    def _start(self, call: Call) -> _Inbox:
        """On the thread that rested last, whose caches are still warm."""
        if self._resting:
            inbox = self._resting.pop()
        else:
            threading.Thread(target=self._work, args=[inbox := _Inbox()], name=self._name, daemon=True).start()
        inbox.put(call)
        return inbox

    def _work(self, inbox: _Inbox) -> None:
        while True:
            inbox.get()()  # gRPC's own wrapper, which lets no error out
            with self._lock:
                self.open_count -= 1
                self._end_count += 1
                if self._queue and inbox in self._runners:
                    inbox.put(self._queue.popleft())
                else:
                    self._runners.discard(inbox)
                    self._resting.append(inbox)

    def _release_when_slow(self) -> None:
        while self._has_queue.wait():
            before = self._end_count
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if self._queue and self._end_count - before < _FEWEST_ENDS_A_TICK:
                    self._runners.clear()
                    while self._queue:
                        self._start(self._queue.popleft())
                if not self._queue:
                    self._has_queue.clear()
