"""Who is let in, and how many at once. Both ports ask the same object."""

import os
import sys
from collections.abc import Callable

from grpc import StatusCode

from zslapi.limits import MOST_OPEN_CALLS
from zslserver.errors import OverloadedError, RefusalError
from zslserver.rpc.admission.lanes import Lane
from zslserver.rpc.admission.policy import CallKind, Policy
from zslserver.service.keys import KeyRing

OnEnd = Callable[[str, StatusCode, float], None]  # takes a call's method, outcome and seconds

_QUEUE_THREADS = {CallKind.CLASSIFICATION: max(os.cpu_count() or 0, 2)}  # other kinds never queue


class Admission:
    """Its methods never wait, since they run on gRPC's one polling thread and on HTTP's event loop."""

    def __init__(self, keys: KeyRing | None, on_end: OnEnd | None) -> None:
        self.lanes = {kind: Lane(kind.value, _QUEUE_THREADS.get(kind, sys.maxsize)) for kind in CallKind}
        self._keys, self.on_end = keys, on_end

    def refusal(self, policy: Policy, authorization: str | None) -> RefusalError | None:
        """Why a new call may not start, if it may not."""
        if refusal := self.key_refusal(policy, authorization):
            return refusal
        if self.lanes[policy.kind].make_room():
            return None
        return OverloadedError(f"the server has {MOST_OPEN_CALLS} {policy.kind} calls open; try again, or add a server")

    def key_refusal(self, policy: Policy, authorization: str | None) -> RefusalError | None:
        if self._keys is None or policy.role is None:
            return None
        scheme, _, key = (authorization or "").partition(" ")
        return self._keys.refusal(key.strip() if scheme.lower() == "bearer" else None, policy.role)
