"""Deadlines and retries, for both clients. A retry is safe because every write carries a request id."""

import math
import random
import uuid
from dataclasses import dataclass
from time import monotonic
from typing import Any

import grpc

from zslapi.limits import RETRY_HINT
from zslclient.arguments import whole_number
from zslclient.errors import ZslError
from zslclient.transport.endpoint import Endpoint

_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 5.0
_LONGEST_TIMEOUT_SECONDS = 1e8  # gRPC treats a much later deadline as one that has passed
_CLOSED_HERE = "Channel closed!"  # gRPC's words for the calls that `Client.close` ends


@dataclass(frozen=True)
class RetryPolicy:
    timeout: float | None
    retries: int

    def __post_init__(self) -> None:
        whole_number(self.retries, "retries", 0)
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise ZslError(f"timeout is {self.timeout!r}; give seconds above 0, or None for no limit")


class Attempts:
    """The attempts at one call, which share one deadline."""

    def __init__(self, endpoint: Endpoint, policy: RetryPolicy, timed: bool = True) -> None:
        self._endpoint, self._retries = endpoint, policy.retries
        seconds = policy.timeout if timed and policy.timeout else math.inf
        self._deadline = monotonic() + seconds if seconds < _LONGEST_TIMEOUT_SECONDS else math.inf
        self._failures: list[ZslError] = []

    def options(self) -> dict[str, Any]:
        timeout = None if self._deadline == math.inf else self._deadline - monotonic()
        return {"timeout": timeout, "metadata": self._endpoint.metadata}

    def made_progress(self) -> None:
        self._failures.clear()

    def pause_after(self, error: grpc.RpcError) -> float:
        """Return the seconds to wait before the next attempt, or raise if there is to be none."""
        failure = self._endpoint.translated(error)
        if not _may_pass(error):
            raise failure from None
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(len(self._failures), 8), _LONGEST_PAUSE_SECONDS)
        pause *= random.uniform(1, 1.5)  # so that callers who failed together do not return together
        self._failures.append(failure)
        if len(self._failures) > self._retries or monotonic() + pause >= self._deadline:
            raise self._failures[0] from None  # the first failure names the cause best
        return pause


def _may_pass(error: grpc.RpcError) -> bool:
    if error.code() == grpc.StatusCode.CANCELLED:  # as by a server that is stopping or full
        return error.details() != _CLOSED_HERE
    trailers: Any = error.trailing_metadata() or ()
    return error.code() == grpc.StatusCode.UNAVAILABLE or any(key == RETRY_HINT for key, _ in trailers)


def new_request_id() -> str:
    return str(uuid.uuid4())
