"""A stream of classifications that outlives its server: what has had no answer is sent again, on a new call."""

import itertools
import threading
import time
from collections.abc import Iterable, Iterator

import grpc

from zslapi.v1.inference_pb2 import ClassifyResponse, ClassifyStreamRequest
from zslclient.transport.connection import Connection, RequestStream, replies


def answers_to(server: Connection, messages: Iterable[ClassifyStreamRequest]) -> Iterator[ClassifyResponse]:
    backlog, attempts, version = _Backlog(messages), server.attempts(timed=False), 0
    while True:
        try:
            for reply in replies(server.inference.ClassifyStream(backlog.from_first(), **attempts.options())):
                backlog.drop_first()
                attempts.made_progress()
                version = reply.response.version
                yield reply.response
            break
        except grpc.RpcError as error:
            time.sleep(attempts.pause_after(error))
        if (first := next(backlog.from_first(), None)) is None:  # an idle stream waits here, and holds no call
            break
        if first.continues_batch:  # one version answers a whole batch
            first.continues_batch, first.request.version = False, version
    backlog.source.raise_if_failed()


class _Backlog:
    """The messages that have no answer yet. A failed call's thread may still be reading the source, and loses none."""

    def __init__(self, messages: Iterable[ClassifyStreamRequest]) -> None:
        self.source, self._reading = RequestStream(messages), threading.Lock()
        self._kept: dict[int, ClassifyStreamRequest] = {}
        self._read_count = self._answered_count = 0

    def from_first(self) -> Iterator[ClassifyStreamRequest]:
        return iter(map(self._at, itertools.count(self._answered_count)).__next__, None)

    def drop_first(self) -> None:
        del self._kept[self._answered_count]
        self._answered_count += 1

    def _at(self, index: int) -> ClassifyStreamRequest | None:
        if index >= self._read_count:
            with self._reading:
                if index == self._read_count and (message := next(self.source, None)) is not None:
                    self._kept[index] = message
                    self._read_count += 1
        return self._kept.get(index)
