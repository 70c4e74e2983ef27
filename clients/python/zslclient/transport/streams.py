"""Streams of classifications: on one call, or on as many as it takes."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc

from zslapi.v1.inference_pb2 import ClassifyResponse, ClassifyStreamRequest
from zslclient.transport.connection import Connection, RequestStream, replies

Messages = Iterable[ClassifyStreamRequest]
Stream = Callable[[Messages], Iterator[ClassifyResponse]]


def single_stream(server: Connection, call_options: dict[str, Any], messages: Messages) -> Iterator[ClassifyResponse]:
    requests = RequestStream(messages)
    for reply in replies(server.inference.ClassifyStream(requests, **call_options)):
        yield reply.response
    requests.raise_if_failed()


def resumed_stream(server: Connection, messages: Messages) -> Iterator[ClassifyResponse]:
    """If a call fails, what has had no answer is sent again on a new one."""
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

    def __init__(self, messages: Messages) -> None:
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
