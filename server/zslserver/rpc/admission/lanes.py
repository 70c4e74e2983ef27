"""Each kind of call has a lane: its own threads and its own limit on open calls, so that no kind starves another."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import monotonic
from typing import Any

from grpc import ServicerContext

from zslapi.limits import MOST_OPEN_CALLS
from zslserver.rpc.admission.threads import Scheduler

_IDLE_SECONDS = 5.0
_FINISHED: Future[Any] = Future()  # gRPC uses a call's future only for `maximum_concurrent_rpcs`, which is not set
_FINISHED.set_result(None)


class Lane(ThreadPoolExecutor):
    """gRPC runs a handler on its `experimental_thread_pool`, but only if that is of this base class."""

    def __init__(self, name: str, most_queue_threads: int) -> None:
        super().__init__()
        self.name = name
        # The calls that wait for their caller to send or to read, and since when. The longest wait comes first.
        self.waiting: dict[ServicerContext, float] = {}
        self._scheduler = Scheduler(name, most_queue_threads)

    @property
    def open_count(self) -> int:
        return self._scheduler.open_count

    def make_room(self) -> bool:
        """Return whether one more call may start. A full lane first cancels its longest idle call, if it has one."""
        if self.open_count < MOST_OPEN_CALLS:
            return True
        for context, since in self.waiting.copy().items():
            if monotonic() - since < _IDLE_SECONDS:
                break
            if self.waiting.pop(context, None) is not None:
                context.cancel()
                return True
        return False

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._scheduler.run(partial(function, *args, **kwargs))
        return _FINISHED
