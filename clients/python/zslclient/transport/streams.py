"""Streams of classifications: on one call, or on as many as it takes."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

import grpc

from zslapi.v1.inference_pb2 import ClassifyResponse, ClassifyStreamRequest
from zslclient.transport.connection import Connection, RequestStream, replies

Messages = Iterable[ClassifyStreamRequest]
Stream = Callable[[Messages], Iterator[ClassifyResponse]]

_MOST_KEPT_BYTES = 32 << 20


def single_stream(server: Connection, call_options: dict[str, Any], messages: Messages) -> Iterator[ClassifyResponse]:
    requests = RequestStream(messages)
    for reply in replies(server.inference.ClassifyStream(requests, **call_options)):
        yield reply.response
    requests.raise_if_failed()


def resumed_stream(server: Connection, messages: Messages) -> Iterator[ClassifyResponse]:
    """If a call fails, what has had no answer is sent again on a new one."""
    attempts, version = server.attempts(timed=False), 0
    with closing(_Backlog(messages)) as backlog:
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
    """The messages whose answers are unread. A failed call's thread may still be reading the source, and loses none."""

    def __init__(self, messages: Messages) -> None:
        self.source, self._reading = RequestStream(messages), threading.Lock()
        self._kept: dict[int, ClassifyStreamRequest] = {}
        self._sizes: deque[int] = deque()
        self._read_count = self._answered_count = self._kept_bytes = 0
        self._changed, self._is_closed = threading.Condition(), False

    def from_first(self) -> Iterator[ClassifyStreamRequest]:
        return iter(map(self._at, itertools.count(self._answered_count)).__next__, None)

    def drop_first(self) -> None:
        with self._changed:
            del self._kept[self._answered_count]
            self._answered_count += 1
            self._kept_bytes -= self._sizes.popleft()
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _at(self, index: int) -> ClassifyStreamRequest | None:
        if index >= self._read_count:
            with self._reading:
                if index == self._read_count and self._await_room():
                    self._read_next()
        return self._kept.get(index)

    def _await_room(self) -> bool:
        """Answers are small, so gRPC's own flow control would let gigabytes pile up behind a slow reader."""
        with self._changed:
            self._changed.wait_for(lambda: self._kept_bytes < _MOST_KEPT_BYTES or self._is_closed)
            return not self._is_closed

    def _read_next(self) -> None:
        if (message := next(self.source, None)) is not None:
            with self._changed:
                self._kept[self._read_count] = message
                self._sizes.append(size := message.ByteSize())
                self._kept_bytes += size
                self._read_count += 1
