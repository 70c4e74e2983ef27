"""Each kind of call has a lane: its own threads and its own limit on open calls, so that no kind starves another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import monotonic
from typing import Any, Protocol, TypeVar

from zslapi.limits import MOST_OPEN_CALLS
from zslserver.rpc.admission.threads import Scheduler

Result = TypeVar("Result")

_IDLE_SECONDS = 5.0
_FINISHED: Future[Any] = Future()  # gRPC uses a call's future only for `maximum_concurrent_rpcs`, which is not set
_FINISHED.set_result(None)


class Cancellable(Protocol):
    def cancel(self) -> object: ...


class Lane(ThreadPoolExecutor):
    """gRPC runs a handler on its `experimental_thread_pool`, but only if that is of this base class."""

    def __init__(self, name: str, most_queue_threads: int) -> None:
        super().__init__()
        self.name = name
        # The calls that wait for their caller to send or to read, and since when. The longest wait comes first.
        self.waiting: dict[Cancellable, float] = {}
        self.on_loop_count = 0  # the calls that are open on HTTP's event loop, which alone changes this
        self._scheduler = Scheduler(name, most_queue_threads)

    @property
    def open_count(self) -> int:
        return self._scheduler.open_count + self.on_loop_count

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

    async def run_from_loop(self, function: Callable[[], Result]) -> Result:
        """Move a call that is open on the event loop to one of the lane's threads, and back."""
        future: Future[Result] = Future()
        self.on_loop_count -= 1  # the scheduler counts it meanwhile
        try:
            self._scheduler.run(partial(_settle, future, function))
            return await asyncio.wrap_future(future)
        finally:
            self.on_loop_count += 1


def _settle(future: Future[Result], function: Callable[[], Result]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)
