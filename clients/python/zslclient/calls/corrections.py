"""Calls that correct a classifier's answers."""

from collections.abc import Iterable
from dataclasses import replace

from numpy.typing import ArrayLike

from zslapi.v1 import inference_pb2
from zslclient import arguments
from zslclient.arguments import Image, rows_of
from zslclient.calls.base import Calls
from zslclient.results import Corrected
from zslclient.transport import to_wire
from zslclient.transport.from_wire import decode
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.to_wire import Rows


class CorrectionCalls(Calls):
    def correct(
        self, name: str, features: ArrayLike, labels: str | Iterable[str], *, request_id: str = ""
    ) -> Corrected:
        """Give up to 200 rows their right class, all or none. They and their near copies get it from then on.

        `labels` has a class for each row, or is one class for all. "(none of these)" has a row come back rejected. A
        row that is stored already is relabelled, and any other is stored as a training sample.
        """
        return self._correct(name, rows_of(features), labels, request_id)

    def correct_texts(
        self, name: str, texts: Iterable[str], labels: str | Iterable[str], *, request_id: str = ""
    ) -> Corrected:
        """The same, for texts."""
        return self._correct(name, RawRows.of_texts(texts), labels, request_id)

    def correct_images(
        self, name: str, images: Iterable[Image], labels: str | Iterable[str], *, request_id: str = ""
    ) -> Corrected:
        """The same, for images. Each is a path, a file's bytes or an open file."""
        return self._correct(name, RawRows.of_images(images), labels, request_id)

    def _correct(self, name: str, rows: Rows, labels: str | Iterable[str], request_id: str = "") -> Corrected:
        labels = [labels] * len(rows) if isinstance(labels, str) else arguments.texts(labels, "labels")
        request = inference_pb2.CorrectRequest(classifier=name, labels=labels, request_id=request_id)
        if not isinstance(rows, RawRows):
            request.features.CopyFrom(to_wire.matrix(rows))
            return decode(Corrected, self._server.call(self._server.inference.Correct, request))
        getattr(request, rows.field).extend(to_wire.whole(rows))
        with rows.naming_places():
            done = decode(Corrected, self._server.call(self._server.inference.Correct, request))
        return replace(done, warnings=list(map(rows.with_places, done.warnings)))
