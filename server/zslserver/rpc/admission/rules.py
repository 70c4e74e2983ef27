"""Who is let in, and how many at once. Both ports ask the same object."""

from collections.abc import Callable

from grpc import StatusCode

from zslserver.rpc.admission.lanes import Lane
from zslserver.rpc.admission.limits import HELD_BYTES
from zslserver.rpc.admission.policy import CallKind, Policy
from zslserver.rpc.admission.shares import Pool
from zslserver.rpc.admission.tickets import Ticket
from zslserver.service.keys import KeyRing

OnEnd = Callable[[str, StatusCode, float], None]  # takes a call's method, outcome and seconds


class Admission:
    """Its methods never wait, since they run on gRPC's one polling thread and on HTTP's event loop."""

    def __init__(self, keys: KeyRing | None, on_end: OnEnd | None) -> None:
        self.lanes = {kind: Lane(kind) for kind in CallKind}
        self.message_bytes = Pool(HELD_BYTES)
        self._keys, self.on_end = keys, on_end

    def admit(self, policy: Policy, authorization: str | None, address: str) -> Ticket:
        """Let a call in, or raise a refusal. Its caller is known by its key or, if it needs none, by its address."""
        return Ticket(self.checked_key(policy, authorization) or address, self.lanes[policy.kind], self.message_bytes)

    def checked_key(self, policy: Policy, authorization: str | None) -> str | None:
        """Return None if the call needs no key."""
        if self._keys is None or policy.role is None:
            return None
        scheme, _, rest = (authorization or "").partition(" ")
        key = rest.strip() if scheme.lower() == "bearer" else None
        if refusal := self._keys.refusal(key, policy.role):
            raise refusal
        return key
