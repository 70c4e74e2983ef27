"""Calls that classify."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import grpc
from numpy.typing import ArrayLike, NDArray

from zslapi.v1 import inference_pb2
from zslclient.calls.base import Calls, OnProgress
from zslclient.results import Classification
from zslclient.transport import from_wire, to_wire
from zslclient.transport.connection import Feed, replies
from zslclient.transport.to_wire import Scope


class InferenceCalls(Calls):
    def classify(
        self,
        name: str,
        features: ArrayLike,
        top_k: int = 1,
        scope: Scope = "all",
        *,
        version: int = 0,
        min_version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
        on_progress: OnProgress | None = None,
    ) -> Classification:
        """Classify one row or any number. A large batch goes as a stream, and one version answers all of it."""
        rows = to_wire.rows_of(features)
        options = to_wire.classifying(scope, version, min_version, unseen_bias, false_reject_rate)
        count, requests = to_wire.classify_pieces(name, rows, top_k, options)
        if count == 1 and on_progress is None:
            return from_wire.classification(self._link.call(self._link.inference.Classify, next(requests)))
        return self._classify_as_stream(name, rows, top_k, options, on_progress)

    def classify_stream(
        self,
        name: str,
        batches: Iterable[ArrayLike],
        top_k: int = 1,
        scope: Scope = "all",
        *,
        version: int = 0,
        min_version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
    ) -> Iterator[Classification]:
        """Yield a result for each batch as it is answered: by default, by the version that is live when it arrives."""
        options, pieces = to_wire.classifying(scope, version, min_version, unseen_bias, false_reject_rate), []
        cut = (to_wire.classify_pieces(name, batch, top_k, options) for batch in batches)
        try:
            for piece, ends_batch in self._classify_batches(cut, {"metadata": self._link.endpoint.metadata}):
                pieces.append(piece)
                if ends_batch:
                    yield from_wire.joined(pieces)
                    pieces = []
        except grpc.RpcError as error:  # no retry, since the batches in flight cannot be had again
            raise self._link.endpoint.translated(error) from None

    def _classify_as_stream(
        self, name: str, rows: NDArray[Any], top_k: int, options: dict[str, Any], on_progress: OnProgress | None
    ) -> Classification:
        def attempt(call_options: dict[str, Any]) -> Classification:
            pieces, done = [], 0
            for piece, _ in self._classify_batches([to_wire.classify_pieces(name, rows, top_k, options)], call_options):
                pieces.append(piece)
                done += len(piece.labels)
                if on_progress is not None:
                    on_progress(done, len(rows))
            return from_wire.joined(pieces)

        return self._link.retried(attempt)

    def _classify_batches(
        self, batches: Iterable[tuple[int, Iterator[inference_pb2.ClassifyRequest]]], call_options: dict[str, Any]
    ) -> Iterator[tuple[Classification, bool]]:
        """Yield each piece's result, and whether it is the last of its batch."""
        ends: deque[bool] = deque()

        def messages() -> Iterator[inference_pb2.ClassifyStreamRequest]:
            for count, requests in batches:
                for index, request in enumerate(requests):
                    ends.append(index == count - 1)
                    yield inference_pb2.ClassifyStreamRequest(request=request, continues_batch=index > 0)

        feed = Feed(messages())
        for reply in replies(self._link.inference.ClassifyStream(feed, **call_options)):
            yield from_wire.classification(reply.response), ends.popleft()
        feed.raise_if_broken()
