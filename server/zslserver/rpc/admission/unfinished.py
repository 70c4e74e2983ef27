"""Bounds the gRPC messages that are still arriving.

gRPC gathers a whole message before it tells its size, and Python cannot give it a quota. A call that is sending a huge
one looks just like an idle stream. So they are measured together, as the memory that grows while bytes come in.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from time import monotonic

import grpc
import psutil

from zslapi.limits import MESSAGE_BYTES
from zslserver.memory import return_free_pages
from zslserver.rpc.admission.lanes import Lane
from zslserver.rpc.admission.limits import HELD_BYTES
from zslserver.rpc.admission.policy import SMALL_KINDS
from zslserver.rpc.admission.rules import Admission
from zslserver.rpc.admission.tickets import Ticket

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.05
_SLOW_SECONDS = 0.1
_COPIES = 3  # of a message that a call is working on
# An older gRPC gathers even a message that is over the limit.
_LARGEST_BYTES = MESSAGE_BYTES if tuple(map(int, grpc.__version__.split(".")[:2])) >= (1, 86) else 4 << 30


class UnfinishedMessages:
    def __init__(self, admission: Admission, model_bytes: Callable[[], int]) -> None:
        self._admission, self._model_bytes = admission, model_bytes
        self._small = _Growth([lane for kind, lane in admission.lanes.items() if kind in SMALL_KINDS], self._memory)
        self._rest = _Growth([lane for kind, lane in admission.lanes.items() if kind not in SMALL_KINDS], self._memory)
        self._process = psutil.Process()

    def check(self) -> None:
        whole = _COPIES * self._admission.message_bytes.used
        self._small.keep_below(whole + MESSAGE_BYTES)
        self._rest.keep_below(whole + 2 * HELD_BYTES)

    def _memory(self) -> int:
        return int(self._process.memory_info().rss) - self._model_bytes()


class _Growth:
    """How much memory has grown with the network's input, since some lanes last had no slow message."""

    def __init__(self, lanes: Sequence[Lane], memory: Callable[[], int]) -> None:
        self._lanes, self._memory = lanes, memory
        self._last: tuple[int, int] | None = None  # the memory, and the bytes that the machine has received
        self._lowest = self._grown = 0

    def keep_below(self, most_bytes: int) -> None:
        if not (slow := self._slow_calls()):
            self._last = None
        elif min(self._measure(), len(slow) * _LARGEST_BYTES) > most_bytes:  # any more has another cause
            cancelled = _likeliest_half(slow)
            log.warning("unfinished messages take about %d MiB; cancelling %d calls", self._grown >> 20, len(cancelled))
            for ticket in cancelled:
                ticket.context.cancel()
            return_free_pages()

    def _slow_calls(self) -> list[Ticket]:
        since = monotonic() - _SLOW_SECONDS
        calls = (call for lane in self._lanes for call in lane.places.holders.copy() if call.waiting_since < since)
        return [call for call in calls if isinstance(call, Ticket) and call.is_receiving]

    def _measure(self) -> int:
        memory, received = self._memory(), psutil.net_io_counters().bytes_recv
        if self._last is None:
            self._lowest, self._grown = memory, 0
        else:
            self._lowest = min(self._lowest, memory)
            self._grown += max(min(memory - self._last[0], received - self._last[1]), 0)
            self._grown = min(self._grown, memory - self._lowest)
        self._last = memory, received
        return self._grown


def _likeliest_half(calls: list[Ticket]) -> list[Ticket]:
    """The newest calls of the callers that have most."""
    counts, places = Counter[str](), {}
    for call in sorted(calls, key=lambda call: call.waiting_since):
        counts[call.caller] += 1
        places[call] = counts[call.caller]
    return sorted(places, key=places.__getitem__)[len(calls) // 2 :]
