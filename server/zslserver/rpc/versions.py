import io
from collections.abc import Iterator

from grpc import ServicerContext

from zslapi.v1 import versions_pb2 as pb
from zslapi.v1.versions_pb2_grpc import VersionServiceServicer
from zslengine.errors import NotPossibleError
from zslengine.hardness import Ranking, rank_by_similarity
from zslserver.rpc import paging, replies, requests
from zslserver.rpc.status import with_status_codes
from zslserver.serving.exporting import exported
from zslserver.serving.registry import Registry
from zslserver.store import classes, classifiers, evaluation, models, versions
from zslserver.store.database import Database
from zslserver.store.samples import Snapshot
from zslserver.store.tables import Classifier, StoredModel, Version

_EXPORT_PIECE_BYTES = 1 << 20


@with_status_codes
class VersionService(VersionServiceServicer):
    def __init__(self, database: Database, registry: Registry) -> None:
        self._database, self._registry = database, registry

    def GetVersion(self, request: pb.GetVersionRequest, _: ServicerContext) -> pb.GetVersionResponse:
        with self._database.read() as session:
            classifier = classifiers.named(session, request.classifier)
            version = versions.get(session, classifier, request.version)
            model = session.get_one(StoredModel, version.model_id)
        return pb.GetVersionResponse(version=replies.version(version, model, classifier.live_version))

    def ListVersions(self, request: pb.ListVersionsRequest, _: ServicerContext) -> pb.ListVersionsResponse:
        size, (before,) = paging.page_size(request.page_size), paging.read_token(request.page_token, paging.NEWEST)
        with self._database.read() as session:
            classifier = classifiers.named(session, request.classifier)
            rows = versions.page(session, classifier.id, before, size + 1)
        live = classifier.live_version
        return pb.ListVersionsResponse(
            versions=[replies.version(version, model, live, with_classes=False) for version, model in rows[:size]],
            next_page_token=paging.token(rows[size - 1][0].number) if len(rows) > size else "",
        )

    def EvaluateVersion(self, request: pb.EvaluateVersionRequest, _: ServicerContext) -> pb.EvaluateVersionResponse:
        classifier, version = self._find(request.classifier, request.version)
        model = self._registry.model_of(request.classifier, version)
        metrics = evaluation.evaluate(self._database, model, version.class_revision, Snapshot.of(classifier))
        if metrics is None:
            raise NotPossibleError(
                f"version {version.number} has no test samples; add labelled rows in the split 'test'"
            )
        return pb.EvaluateVersionResponse(version=version.number, metrics=replies.metrics(metrics))

    def GetHardness(self, request: pb.GetHardnessRequest, _: ServicerContext) -> pb.GetHardnessResponse:
        with self._database.read() as session:
            classifier = classifiers.named(session, request.classifier)
            number = request.version or classifier.live_version
            version = versions.get(session, classifier, number) if number else None
            stored = models.rankings(session, version.model_id) if version else []
            rows = classes.with_seen(session, classifier, version)
        ranking = Ranking("ss", ())
        if rows:
            prototypes = classes.prototypes_of((row for row, _ in rows), classifier.prototype_width)
            ranking = rank_by_similarity([row.name for row, _ in rows], prototypes, [seen for _, seen in rows])
        return pb.GetHardnessResponse(
            version=number, ranking=replies.ranking(ranking), training_rankings=map(replies.ranking, stored)
        )

    def ExportVersion(self, request: pb.ExportVersionRequest, _: ServicerContext) -> Iterator[pb.ExportVersionResponse]:
        classifier, version = self._find(request.classifier, request.version)
        model = self._registry.model_of(request.classifier, version)
        with exported(self._database, classifier, version, model, requests.scope_of(request.scope)) as file:
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            while data := file.read(_EXPORT_PIECE_BYTES):
                yield pb.ExportVersionResponse(version=version.number, size=size, data=data)

    def _find(self, name: str, number: int) -> tuple[Classifier, Version]:
        with self._database.read() as session:
            classifier = classifiers.named(session, name)
            return classifier, versions.get(session, classifier, number)
