"""Shares out what open calls hold: their places, and the bytes of their messages."""

import math
import threading
from time import monotonic
from typing import Protocol

IDLE_SECONDS = 5.0


class Cancellable(Protocol):
    def cancel(self) -> object: ...


class Holder:
    """An open call, as a pool sees it."""

    __slots__ = ("caller", "context", "waiting_since")

    def __init__(self, caller: str) -> None:
        self.caller = caller
        self.context: Cancellable  # set before it first waits
        self.waiting_since = math.inf  # for its caller to send or to read


class Pool:
    """No caller may hold more than it leaves free. So a lone caller gets half, and the next gets half of the rest."""

    def __init__(self, largest_share: int, idle_seconds: float = IDLE_SECONDS) -> None:
        self.used = 0
        self.holders: dict[Holder, tuple[str, int]] = {}  # with the caller that each is counted for, and its amount
        self._size, self._idle_seconds = 2 * largest_share, idle_seconds
        self._by_caller: dict[str, int] = {}
        self._lock = threading.Lock()

    def take(self, holder: Holder, amount: int) -> bool:
        """Hold this much in place of what it held, or else nothing. Idle calls are cancelled if that makes room."""
        caller = holder.caller
        with self._lock:
            if holder in self.holders:
                self._remove(holder)
            idle = None
            if self._by_caller.get(caller, 0) + amount > self._size - self.used:
                if not (idle := self._idle_calls(caller, amount)):
                    return False
                for other in idle:
                    self._remove(other)
            self._add(holder, amount)
        for other in idle or ():
            other.context.cancel()
        return True

    def give_back(self, holder: Holder) -> None:
        with self._lock:
            if holder in self.holders:
                self._remove(holder)

    def recount(self, holder: Holder) -> None:
        """Count what it still holds for the caller that it now names."""
        with self._lock:
            if holder in self.holders:
                self._add(holder, self._remove(holder))

    def _add(self, holder: Holder, amount: int) -> None:
        self.holders[holder] = (caller := holder.caller), amount
        self._by_caller[caller] = self._by_caller.get(caller, 0) + amount
        self.used += amount

    def _remove(self, holder: Holder) -> int:
        caller, amount = self.holders.pop(holder)
        self.used -= amount
        if left := self._by_caller.pop(caller) - amount:
            self._by_caller[caller] = left
        return amount

    def _idle_calls(self, caller: str, amount: int) -> list[Holder]:
        """Enough of them to free this amount, or none. They are never those of a caller who holds less."""
        own, idle_from = self._by_caller.get(caller, 0), monotonic() - self._idle_seconds
        idle = [
            (holder, self._by_caller[owner], size)
            for holder, (owner, size) in self.holders.items()
            if holder.waiting_since <= idle_from and self._by_caller[owner] >= own
        ]
        chosen = []
        for holder, _, size in sorted(idle, key=lambda entry: (-entry[1], entry[0].waiting_since)):
            chosen.append(holder)
            if (amount := amount - size) <= 0:
                return chosen
        return []
