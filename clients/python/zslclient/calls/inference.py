"""Calls that classify."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import grpc
from numpy.typing import ArrayLike

from zslapi.v1.inference_pb2 import ClassifyStreamRequest, ClassifyStreamResponse
from zslclient import decoding, encoding
from zslclient.calls.base import Calls, OnProgress
from zslclient.connection import Feed, replies
from zslclient.encoding import Scope
from zslclient.results import Classification


class Batches:
    """Cuts batches into one stream's messages, and puts the replies together again."""

    def __init__(self, name: str, top_k: int, options: dict[str, Any]) -> None:
        self._name, self._top_k, self._options = name, top_k, options
        self._ends: deque[bool] = deque()
        self._pieces: list[Classification] = []
        self.answered_rows = 0

    def messages(self, batch: ArrayLike) -> Iterator[ClassifyStreamRequest]:
        count, requests = encoding.classify_pieces(self._name, batch, self._top_k, self._options)
        for index, request in enumerate(requests):
            self._ends.append(index == count - 1)
            yield ClassifyStreamRequest(request=request, continues_batch=index > 0)

    def take(self, reply: ClassifyStreamResponse) -> Classification | None:
        """A batch's result, if this reply is its last."""
        self._pieces.append(decoding.classification(reply.response))
        self.answered_rows += len(self._pieces[-1].labels)
        if not self._ends.popleft():
            return None
        pieces, self._pieces = self._pieces, []
        return decoding.joined(pieces)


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
        rows = encoding.rows_of(features)
        options = encoding.classifying(scope, version, min_version, unseen_bias, false_reject_rate)
        count, requests = encoding.classify_pieces(name, rows, top_k, options)
        if count == 1 and on_progress is None:
            return decoding.classification(self._link.call(self._link.inference.Classify, next(requests)))

        def attempt(call_options: dict[str, Any]) -> Classification:
            stream = Batches(name, top_k, options)
            for result in self._answers(stream, [rows], call_options):
                if on_progress is not None:
                    on_progress(stream.answered_rows, len(rows))
                whole = result
            assert whole is not None
            return whole

        return self._link.retried(attempt)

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
        stream = Batches(name, top_k, encoding.classifying(scope, version, min_version, unseen_bias, false_reject_rate))
        try:
            yield from filter(None, self._answers(stream, batches, {"metadata": self._link.endpoint.metadata}))
        except grpc.RpcError as error:
            raise self._link.endpoint.translated(error) from None

    def _answers(
        self, stream: Batches, batches: Iterable[ArrayLike], call_options: dict[str, Any]
    ) -> Iterator[Classification | None]:
        feed = Feed(message for batch in batches for message in stream.messages(batch))
        for reply in replies(self._link.inference.ClassifyStream(feed, **call_options)):
            yield stream.take(reply)
        feed.raise_if_broken()
