"""Each kind of call has a lane: its own threads and its own places for open calls, so that no kind starves another."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from zslapi.limits import MOST_OPEN_CALLS
from zslserver.rpc.admission.policy import CallKind
from zslserver.rpc.admission.shares import IDLE_SECONDS, Pool
from zslserver.rpc.admission.threads import Scheduler

Result = TypeVar("Result")

_QUEUE_THREADS = {CallKind.CLASSIFICATION: max(os.cpu_count() or 0, 2)}  # other kinds never queue
_IDLE_SECONDS = {CallKind.HEALTH: 0.0, CallKind.HEALTH_WATCH: 0.0}  # a probe cannot wait, and sends its request at once
_FINISHED: Future[Any] = Future()  # gRPC uses a call's future only for `maximum_concurrent_rpcs`, which is not set
_FINISHED.set_result(None)


class Lane(ThreadPoolExecutor):
    """gRPC runs a handler on its `experimental_thread_pool`, but only if that is of this base class."""

    def __init__(self, kind: CallKind) -> None:
        super().__init__()
        self.name = kind.value
        self.places = Pool(MOST_OPEN_CALLS, _IDLE_SECONDS.get(kind, IDLE_SECONDS))
        self.scheduler = Scheduler(self.name, _QUEUE_THREADS.get(kind, sys.maxsize))

    @property
    def open_count(self) -> int:
        return self.places.used

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self.scheduler.run(partial(function, *args, **kwargs))
        return _FINISHED

    def start(self, function: Callable[[], Result]) -> Future[Result]:
        """Like `submit`, for a caller that wants the result."""
        future: Future[Result] = Future()
        self.scheduler.run(partial(_settle, future, function))
        return future


def _settle(future: Future[Result], function: Callable[[], Result]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)
