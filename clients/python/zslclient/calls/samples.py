"""Calls on samples."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from zslapi.v1 import classifiers_pb2, versions_pb2
from zslapi.v1.classifiers_pb2 import SampleChange
from zslclient.arguments import Image, OnProgress, rows_of, texts
from zslclient.calls.base import Calls
from zslclient.results import Sample, SampleUpdate, Shortlist, Undone, UploadCount
from zslclient.transport import to_wire
from zslclient.transport.from_wire import decode
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.retrying import new_request_id
from zslclient.transport.to_wire import Rows, Samples


class SampleCalls(Calls):
    def upload_samples(
        self,
        name: str,
        features: ArrayLike,
        labels: Iterable[str] | None = None,
        *,
        split: str | None = None,
        ids: Iterable[str] | None = None,
        test_unseen: bool = False,
        request_id: str = "",
        on_progress: OnProgress | None = None,
    ) -> int:
        """Store rows, all or none, and return their number. This makes no version.

        `labels` are names of classes. `split` defaults to "train", or to "unlabeled" without labels. `test_unseen` puts
        test rows in the pool `test-unseen`. A row replaces the sample with the same id. Up to 200 training rows for a
        live classifier with the guards on are corrections, as from `correct`.
        """
        samples = _samples(rows_of(features), labels, split, ids, test_unseen)
        return int(self._upload(name, [samples], request_id, on_progress))

    def upload_texts(
        self,
        name: str,
        texts: Iterable[str],
        labels: Iterable[str] | None = None,
        *,
        split: str | None = None,
        ids: Iterable[str] | None = None,
        test_unseen: bool = False,
        request_id: str = "",
        on_progress: OnProgress | None = None,
    ) -> UploadCount:
        """Store texts, as `upload_samples` does rows. The server encodes them, and keeps each beside its vector."""
        samples = _samples(RawRows.of_texts(texts), labels, split, ids, test_unseen)
        return self._upload(name, [samples], request_id, on_progress)

    def upload_images(
        self,
        name: str,
        images: Iterable[Image],
        labels: Iterable[str] | None = None,
        *,
        split: str | None = None,
        ids: Iterable[str] | None = None,
        test_unseen: bool = False,
        request_id: str = "",
        on_progress: OnProgress | None = None,
    ) -> UploadCount:
        """The same, for images. Each is a path, a file's bytes or an open file. A path is read when its turn comes."""
        samples = _samples(RawRows.of_images(images), labels, split, ids, test_unseen)
        return self._upload(name, [samples], request_id, on_progress)

    def list_samples(
        self,
        name: str,
        *,
        split: str | None = None,
        label: str | None = None,
        with_content: bool = False,
        search: str = "",
    ) -> list[Sample]:
        """Return the samples in the order of upload, without their features, perhaps of one split or class only.

        `with_content` also returns the text or image that each one keeps. With `search`, only the samples whose text
        or id contains it, in any case, are returned.
        """
        request = classifiers_pb2.ListSamplesRequest(
            classifier=name,
            split=classifiers_pb2.SPLIT_UNSPECIFIED if split is None else to_wire.split(split),
            label=label or "",
            with_content=bool(with_content),
            search=search,
        )
        pages = self._server.pages(self._server.classifiers.ListSamples, request)
        return [decode(Sample, item) for page in pages for item in page.samples]

    def suggest_samples(
        self, name: str, count: int = 20, *, pool: str | None = None, with_content: bool = False
    ) -> Shortlist:
        """Return the unlabelled samples most worth labelling, best first. `with_content` adds their texts or images."""
        request = versions_pb2.SuggestSamplesRequest(
            classifier=name, count=to_wire.count(count, "count"), pool=pool or "", with_content=bool(with_content)
        )
        return decode(Shortlist, self._server.call(self._server.versions.SuggestSamples, request))

    def label_samples(self, name: str, labels: Mapping[str, str], *, request_id: str = "") -> SampleUpdate:
        """Label samples from a mapping of ids to class names, all or none. An unlabelled one moves to `train`.

        Here and in an upload, the label "(none of these)" says that a sample fits no class. Rows that have left the
        sample of live traffic are skipped.
        """
        return self._change_samples(name, to_wire.labellings(labels), request_id)

    def unlabel_samples(self, name: str, ids: Iterable[str], *, request_id: str = "") -> SampleUpdate:
        """Take the labels off samples, all or none. They move to the split `unlabeled`."""
        changes = [SampleChange(id=sample_id, unlabel=True) for sample_id in texts(ids, "ids")]
        return self._change_samples(name, changes, request_id)

    def delete_samples(self, name: str, ids: Iterable[str], *, request_id: str = "") -> SampleUpdate:
        """Delete samples, all or none."""
        changes = [SampleChange(id=sample_id, delete=True) for sample_id in texts(ids, "ids")]
        return self._change_samples(name, changes, request_id)

    def undo(self, name: str, *, dry_run: bool = False, request_id: str = "") -> Undone:
        """Take back the last import or labelling of the last seven days, whole. Call it again for the one before.

        Its samples go, those that it replaced or relabelled come back, and the classes that it added are removed.
        With `dry_run`, only say so.
        """
        request = classifiers_pb2.UndoRequest(classifier=name, dry_run=bool(dry_run), request_id=request_id)
        return decode(Undone, self._server.call(self._server.classifiers.Undo, request))

    def _pages_with_features(self, name: str) -> Iterator[classifiers_pb2.ListSamplesResponse]:
        request = classifiers_pb2.ListSamplesRequest(classifier=name, with_features=True)
        return self._server.pages(self._server.classifiers.ListSamples, request)

    def _change_samples(self, name: str, changes: Sequence[SampleChange], request_id: str) -> SampleUpdate:
        request = classifiers_pb2.ChangeSamplesRequest(classifier=name, changes=changes, request_id=request_id)
        return decode(SampleUpdate, self._server.call(self._server.classifiers.ChangeSamples, request))

    def _upload(
        self,
        name: str,
        parts: Sequence[Samples],
        request_id: str,
        on_progress: OnProgress | None,
        new_classes: Sequence[classifiers_pb2.Class] = (),
    ) -> UploadCount:
        """Send parts that share their rows, and any new classes, as one upload."""
        request_id = request_id or (new_request_id() if self._server.policy.retries else "")

        def messages() -> Iterator[classifiers_pb2.UploadSamplesRequest]:
            group = self._server.undo_group
            yield classifiers_pb2.UploadSamplesRequest(classifier=name, request_id=request_id, undo_group=group)
            for piece in to_wire.in_messages(new_classes):
                yield classifiers_pb2.UploadSamplesRequest(classes=piece)
            sent, total = 0, sum(len(part.chosen) for part in parts)
            for block in (block for part in parts for block in part.blocks()):
                yield classifiers_pb2.UploadSamplesRequest(samples=block)
                sent += block.features.rows + len(block.texts) + len(block.images)
                if on_progress is not None:
                    on_progress(sent, total)
            yield classifiers_pb2.UploadSamplesRequest(finish=True)

        if not isinstance(rows := parts[0].rows, RawRows):
            reply = self._server.send(self._server.classifiers.UploadSamples, messages)
            return UploadCount(reply.sample_count, reply.warnings)
        rows.check()
        self._server.require_encoding()
        as_sent = rows[np.concatenate([part.chosen for part in parts])]
        with as_sent.naming_places():
            reply = self._server.send(self._server.classifiers.UploadSamples, messages)
        return UploadCount(reply.sample_count, map(as_sent.with_places, reply.warnings))


def _samples(
    rows: Rows, labels: Iterable[str] | None, split: str | None, ids: Iterable[str] | None, test_unseen: bool
) -> Samples:
    return Samples(
        split or ("unlabeled" if labels is None else "train"),
        rows,
        np.arange(len(rows)),
        [] if labels is None else texts(labels, "labels"),
        [] if ids is None else texts(ids, "ids"),
        test_unseen,
    )
