"""Each kind of call has threads of its own, so that no kind can starve another."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from time import monotonic
from typing import Any

from grpc import ServicerContext

from zslapi.limits import MOST_OPEN_CALLS

_IDLE_SECONDS = 5.0
_HANDED_OVER: Future[Any] = Future()  # gRPC reads a call's future only to count calls, which a lane does itself
_HANDED_OVER.set_result(None)

_Inbox = SimpleQueue[Callable[[], object]]


class Lane(ThreadPoolExecutor):
    """gRPC insists on this base class. A call goes to the thread that rested last, whose caches are still warm."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        # The calls that wait for their caller to send or to read, and since when. The longest wait comes first.
        self.waiting: dict[ServicerContext, float] = {}
        self._resting: list[_Inbox] = []
        self._thread_count = 0

    @property
    def open_count(self) -> int:
        return self._thread_count - len(self._resting)

    def makes_room(self) -> bool:
        """Whether one more call may come in. A full lane ends a call that has long been idle, if it has one."""
        if self.open_count < MOST_OPEN_CALLS:
            return True
        for context, since in self.waiting.copy().items():
            if monotonic() - since < _IDLE_SECONDS:
                break
            if self.waiting.pop(context, None) is not None:
                context.cancel()
                return True
        return False

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        """Only gRPC's polling thread calls this."""
        if not self._resting:
            inbox = _Inbox()
            threading.Thread(target=self._work, args=[inbox], name=self.name, daemon=True).start()
            self._thread_count += 1
        else:
            inbox = self._resting.pop()
        inbox.put(partial(work, *arguments, **named))
        return _HANDED_OVER

    def _work(self, inbox: _Inbox) -> None:
        while True:
            inbox.get()()  # gRPC's own wrapper, which lets no error out
            self._resting.append(inbox)
