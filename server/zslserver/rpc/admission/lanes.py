"""Each kind of call has threads of its own, so that no kind can starve another."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import monotonic
from typing import Any

from grpc import ServicerContext

from zslapi.limits import MOST_OPEN_CALLS
from zslserver.rpc.admission.threads import Threads

_IDLE_SECONDS = 5.0
_HANDED_OVER: Future[Any] = Future()  # gRPC reads a call's future only to count calls, which a lane does itself
_HANDED_OVER.set_result(None)


class Lane(ThreadPoolExecutor):
    """gRPC insists on this base class."""

    def __init__(self, name: str, most_runners: int) -> None:
        super().__init__()
        self.name = name
        # The calls that wait for their caller to send or to read, and since when. The longest wait comes first.
        self.waiting: dict[ServicerContext, float] = {}
        self._crew = Threads(name, most_runners)

    @property
    def open_count(self) -> int:
        return self._crew.open_count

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
        self._crew.run(partial(work, *arguments, **named))
        return _HANDED_OVER
