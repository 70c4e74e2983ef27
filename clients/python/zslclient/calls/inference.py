"""Calls that classify."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import grpc
import numpy as np
from numpy.typing import ArrayLike

from zslapi.v1 import inference_pb2
from zslclient.arguments import Image, OnProgress, Scope, rows_of
from zslclient.calls.classifiers import ClassifierCalls
from zslclient.errors import ZslError
from zslclient.results import Classification
from zslclient.transport import from_wire, to_wire
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.streams import Stream, resumed_stream, single_stream
from zslclient.transport.to_wire import Rows


class InferenceCalls(ClassifierCalls):
    def classify(
        self,
        name: str,
        features: ArrayLike,
        top_k: int = 1,
        scope: Scope = "all",
        *,
        labels: Iterable[str] | None = None,
        version: int = 0,
        min_version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
        min_probability: float | None = None,
        on_progress: OnProgress | None = None,
    ) -> Classification:
        """Return the `top_k` likeliest classes of one row or of any number. One version answers all the rows.

        `scope` is "all", "unseen" or a list of the classes to pick among. `labels`, in its place, are classes for this
        call alone: one that names a class is that class, and any other is encoded as a description. `min_version` asks
        for that version or a later one. `unseen_bias` is added to each unseen class's log-odds. `false_reject_rate`,
        from 0.001 to 0.5, allows the answer "none of these", wrongly for about that share of rows. `min_probability`
        rejects the rows that are less sure. Either takes the place of the threshold that `set_routing` stored.
        """
        rows = rows_of(features)
        options = to_wire.classify_fields(
            scope, version, min_version, unseen_bias, false_reject_rate, labels, min_probability
        )
        return self._classify(name, rows, top_k, options, on_progress)

    def classify_texts(
        self,
        name: str,
        texts: Iterable[str],
        top_k: int = 1,
        scope: Scope = "all",
        *,
        labels: Iterable[str] | None = None,
        version: int = 0,
        min_version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
        min_probability: float | None = None,
        on_progress: OnProgress | None = None,
    ) -> Classification:
        """Classify any number of texts, as `classify` does rows. The server encodes them."""
        options = to_wire.classify_fields(
            scope, version, min_version, unseen_bias, false_reject_rate, labels, min_probability
        )
        return self._classify(name, RawRows.of_texts(texts), top_k, options, on_progress)

    def classify_images(
        self,
        name: str,
        images: Iterable[Image],
        top_k: int = 1,
        scope: Scope = "all",
        *,
        labels: Iterable[str] | None = None,
        version: int = 0,
        min_version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
        min_probability: float | None = None,
        on_progress: OnProgress | None = None,
    ) -> Classification:
        """The same, for images. Each is a path, a file's bytes or an open file. A path is read when its turn comes."""
        options = to_wire.classify_fields(
            scope, version, min_version, unseen_bias, false_reject_rate, labels, min_probability
        )
        return self._classify(name, RawRows.of_images(images), top_k, options, on_progress)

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
        min_probability: float | None = None,
    ) -> Iterator[Classification]:
        """Classify each batch as it comes, by the version that is live then unless `version` is set."""
        options = to_wire.classify_fields(
            scope, version, min_version, unseen_bias, false_reject_rate, None, min_probability
        )
        pieces = []
        in_pieces = (to_wire.classify_pieces(name, rows_of(batch), top_k, options) for batch in batches)
        for piece, ends_batch in _answered(in_pieces, partial(resumed_stream, self._server)):
            pieces.append(piece)
            if ends_batch:
                yield from_wire.joined(pieces)
                pieces = []

    def _classify(
        self, name: str, rows: Rows, top_k: int, options: dict[str, Any], on_progress: OnProgress | None
    ) -> Classification:
        if isinstance(rows, RawRows) and not rows:  # on the wire, only a matrix can be empty
            rows = np.empty((0, self.get_classifier(name).feature_width))
        if not isinstance(rows, RawRows):
            if "labels" in options:
                self._server.require_encoding()
            return self._classify_rows(name, rows, top_k, options, on_progress)
        try:
            with rows.naming_places():
                result = self._classify_rows(name, rows, top_k, options, on_progress)
        except ZslError as error:
            # An old server refuses raw rows as missing features, so its age is asked only after a refusal.
            if error.code == grpc.StatusCode.INVALID_ARGUMENT and str(error).startswith("features"):
                self._server.require_encoding()
            raise
        return replace(result, warnings=list(map(rows.with_places, result.warnings)))

    def _classify_rows(
        self, name: str, rows: Rows, top_k: int, options: dict[str, Any], on_progress: OnProgress | None
    ) -> Classification:
        count, requests = to_wire.classify_pieces(name, rows, top_k, options)
        if count == 1 and on_progress is None:
            return from_wire.classification(self._server.call(self._server.inference.Classify, next(requests)))

        def attempt(call_options: dict[str, Any]) -> Classification:
            pieces, done = [], 0
            batch = to_wire.classify_pieces(name, rows, top_k, options)
            for piece, _ in _answered([batch], partial(single_stream, self._server, call_options)):
                pieces.append(piece)
                done += len(piece.labels)
                if on_progress is not None:
                    on_progress(done, len(rows))
            return from_wire.joined(pieces)

        return self._server.retried(attempt)


def _answered(
    batches: Iterable[tuple[int, Iterator[inference_pb2.ClassifyRequest]]], stream: Stream
) -> Iterator[tuple[Classification, bool]]:
    """Yield each piece's result, and whether it is the last of its batch."""
    ends: deque[bool] = deque()

    def messages() -> Iterator[inference_pb2.ClassifyStreamRequest]:
        for count, requests in batches:
            for index, request in enumerate(requests):
                ends.append(index == count - 1)
                yield inference_pb2.ClassifyStreamRequest(request=request, continues_batch=index > 0)

    for reply in stream(messages()):
        yield from_wire.classification(reply), ends.popleft()
