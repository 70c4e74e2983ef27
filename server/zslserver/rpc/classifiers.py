import hashlib
from collections.abc import Iterator
from itertools import chain

from grpc import ServicerContext
from sqlalchemy.orm import Session

from zslapi.v1 import classifiers_pb2 as pb
from zslapi.v1.classifiers_pb2_grpc import ClassifierServiceServicer
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslserver.rpc import paging, replies, requests
from zslserver.rpc.status import with_status_codes
from zslserver.serving.changes import Change
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry
from zslserver.store import classes, classifiers
from zslserver.store.database import Database
from zslserver.store.models import versions
from zslserver.store.requests import RequestKey, is_used, write_once
from zslserver.store.samples import listing as sample_lists
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Json
from zslserver.store.training.queue import JobQueue
from zslserver.store.uploads import Upload

_MOST_CLASSES_A_PAGE = 2000
_MOST_SAMPLES_A_PAGE = 2000
_MOST_VALUES_A_PAGE = 1 << 18


@with_status_codes
class ClassifierService(ClassifierServiceServicer):
    def __init__(self, database: Database, registry: Registry, pinned: PinnedVersions, queue: JobQueue) -> None:
        self._database, self._registry, self._pinned, self._queue = database, registry, pinned, queue

    def CreateClassifier(self, request: pb.CreateClassifierRequest, _: ServicerContext) -> pb.CreateClassifierResponse:
        row, key = requests.classifier_of(request.classifier), requests.key_of(request.request_id, request)
        outcome = write_once(self._database, key, lambda session: {"id": classifiers.create(session, row)})
        with self._database.read() as session:
            return pb.CreateClassifierResponse(classifier=replies.classifier(classifiers.by_id(session, outcome["id"])))

    def GetClassifier(self, request: pb.GetClassifierRequest, _: ServicerContext) -> pb.GetClassifierResponse:
        with self._database.read() as session:
            row = classifiers.named(session, request.classifier)
            return pb.GetClassifierResponse(classifier=replies.classifier(row))

    def ListClassifiers(self, request: pb.ListClassifiersRequest, _: ServicerContext) -> pb.ListClassifiersResponse:
        size, (after,) = paging.page_size(request.page_size), paging.read_token(request.page_token, 0)
        with self._database.read() as session:
            rows = classifiers.page(session, after, size + 1)
        return pb.ListClassifiersResponse(
            classifiers=[replies.classifier(row, with_columns=False) for row in rows[:size]],
            next_page_token=paging.token(rows[size - 1].id) if len(rows) > size else "",
        )

    def DeleteClassifier(self, request: pb.DeleteClassifierRequest, _: ServicerContext) -> pb.DeleteClassifierResponse:
        def delete(session: Session) -> Json:
            return {"cancelled_jobs": classifiers.delete(session, request.classifier)}

        outcome = write_once(self._database, requests.key_of(request.request_id, request), delete)
        self._queue.withdraw(outcome["cancelled_jobs"])
        self._registry.catch_up(request.classifier)
        self._pinned.forget_deleted()
        return pb.DeleteClassifierResponse()

    def RegisterClasses(self, request: pb.RegisterClassesRequest, _: ServicerContext) -> pb.RegisterClassesResponse:
        changes = requests.registrations_of(request.classes)
        done = self._change(request).change_classes(changes)
        added = [pb.Class(id=class_id, name=own.name) for class_id, own in enumerate(changes, done.first_new_id)]
        outlooks = map(replies.outlook, done.outlooks)
        return pb.RegisterClassesResponse(classes=added, version=done.version, outlooks=outlooks)

    def ChangeClasses(self, request: pb.ChangeClassesRequest, _: ServicerContext) -> pb.ChangeClassesResponse:
        changes = requests.class_changes_of(request.changes)
        done = self._change(request).change_classes(changes)
        outlooks = map(replies.outlook, done.outlooks)
        return pb.ChangeClassesResponse(version=done.version, outlooks=outlooks, notes=done.notes)

    def ListClasses(self, request: pb.ListClassesRequest, _: ServicerContext) -> pb.ListClassesResponse:
        with self._database.read() as session:
            classifier = classifiers.named(session, request.classifier)
            # The token pins the version, so that pages agree even if a new one goes live between them.
            number, after = paging.read_token(request.page_token, request.version or classifier.live_version, 0)
            if request.version not in (0, number):
                raise InvalidInputError(f"page_token is for version {number}; keep version the same on every page")
            largest = _MOST_VALUES_A_PAGE // classifier.prototype_width
            size = paging.page_size(request.page_size, min(largest, _MOST_CLASSES_A_PAGE))
            source = versions.get(session, classifier, number) if number else Snapshot.of(classifier)
            rows = classes.with_seen(session, source, after, size + 1)
        return pb.ListClassesResponse(
            classes=[replies.class_(row, seen, request.with_prototypes) for row, seen in rows[:size]],
            version=number,
            next_page_token=paging.token(number, rows[size - 1][0].class_id) if len(rows) > size else "",
        )

    def UploadSamples(self, stream: Iterator[pb.UploadSamplesRequest], _: ServicerContext) -> pb.UploadSamplesResponse:
        first = next(stream, pb.UploadSamplesRequest())
        fingerprint = hashlib.sha256()
        # A retry needs only its fingerprint, and its labels may no longer be classes.
        is_retry = is_used(self._database, first.request_id)
        with Upload(self._database, first.classifier) as upload:
            for message in chain([first], stream):
                if message.classifier not in ("", first.classifier):
                    raise InvalidInputError(
                        f"classifier changes to {quoted(message.classifier)} in mid-stream; upload to one at a time"
                    )
                fingerprint.update(requests.key_of(first.request_id, message).fingerprint)
                if message.HasField("samples") and not is_retry:
                    upload.add(requests.block_of(message.samples))
                if message.finish:
                    if next(stream, None) is not None:  # its rows would be dropped unnoticed
                        raise InvalidInputError("a message came after finish, so nothing was stored; set it only once")
                    count = upload.finish(RequestKey(first.request_id, fingerprint.digest()))
                    return pb.UploadSamplesResponse(sample_count=count)
        raise InvalidInputError("the upload ended unfinished, so nothing was stored; set finish on the last message")

    def ListSamples(self, request: pb.ListSamplesRequest, _: ServicerContext) -> pb.ListSamplesResponse:
        size, split = paging.page_size(request.page_size, _MOST_SAMPLES_A_PAGE), requests.split_of(request.split)
        with self._database.read() as session:
            now = Snapshot.of(classifiers.named(session, request.classifier))
            if request.with_features:
                size = min(size, 2 * _MOST_VALUES_A_PAGE // now.feature_width)
            # The token pins both revisions, so that a caller can edit the samples as it lists them.
            *revisions, batch, position = paging.read_token(request.page_token, now.revision, now.class_revision, 0, 0)
            snapshot = Snapshot(now.classifier_id, now.feature_width, *revisions)
            rows = sample_lists.page(session, snapshot, split, request.label, (batch, position), size + 1)
        samples = list(map(replies.sample, rows[:size]))
        if request.with_features and samples:
            features = sample_lists.features_of(self._database, snapshot, rows[:size])
            for sample, row in zip(samples, features, strict=True):
                sample.features = row.astype("<f4", copy=False).tobytes()
        return pb.ListSamplesResponse(
            samples=samples,
            next_page_token=paging.token(*revisions, *rows[size].place) if len(rows) > size else "",
        )

    def ChangeSamples(self, request: pb.ChangeSamplesRequest, _: ServicerContext) -> pb.ChangeSamplesResponse:
        changes = requests.sample_changes_of(request.changes)
        return pb.ChangeSamplesResponse(**self._change(request).change_samples(changes))

    def _change(self, request: pb.RegisterClassesRequest | pb.ChangeClassesRequest | pb.ChangeSamplesRequest) -> Change:
        return Change(self._database, self._registry, request.classifier, requests.key_of(request.request_id, request))
