"""Each kind of call has threads of its own, so that no kind can starve another."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any

from grpc import ServicerContext

from zslapi.limits import MOST_OPEN_CALLS

IDLE_SECONDS = 5.0


class Lane(ThreadPoolExecutor):
    def __init__(self, name: str) -> None:
        super().__init__(MOST_OPEN_CALLS, name)
        self.name, self.open_count = name, 0
        # The calls that wait for their caller to send or to read, and since when. The longest wait comes first.
        self.waiting: dict[ServicerContext, float] = {}
        self._counting = threading.Lock()

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        with self._counting:
            self.open_count += 1
        return super().submit(self._run, work, arguments, named)

    def makes_room(self) -> bool:
        """Whether one more call may come in. A full lane ends a call that has long been idle, if it has one."""
        if self.open_count < MOST_OPEN_CALLS:
            return True
        for context, since in self.waiting.copy().items():
            if monotonic() - since < IDLE_SECONDS:
                break
            if self.waiting.pop(context, None) is not None:
                context.cancel()
                return True
        return False

    def _run(self, work: Callable[..., Any], arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        try:
            return work(*arguments, **named)
        finally:
            with self._counting:
                self.open_count -= 1
