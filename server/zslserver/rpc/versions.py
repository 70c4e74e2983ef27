import io
from collections.abc import Iterator

from grpc import ServicerContext

from zslapi.limits import MOST_SUGGESTIONS
from zslapi.v1 import versions_pb2 as pb
from zslapi.v1.versions_pb2_grpc import VersionServiceServicer
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.evaluation.hardness import Ranking, rank_by_similarity
from zslserver.errors import LimitError
from zslserver.rpc import paging, replies, requests
from zslserver.rpc.status import with_status_codes
from zslserver.serving import pools
from zslserver.serving.changes import Change
from zslserver.serving.exporting import exported
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry
from zslserver.store import classes, classifiers, evaluation
from zslserver.store.database import Database
from zslserver.store.models import models, versions
from zslserver.store.models.models import LoadedModel
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, StoredModel, Version

_EXPORT_PIECE_BYTES = 1 << 20
_DEFAULT_SUGGESTIONS = 20
_DEFAULT_POOL = "unlabeled"

_Write = pb.PromoteVersionRequest | pb.RollBackVersionRequest | pb.DeleteVersionRequest | pb.PruneVersionsRequest


@with_status_codes
class VersionService(VersionServiceServicer):
    def __init__(self, database: Database, registry: Registry, pinned: PinnedVersions) -> None:
        self._database, self._registry, self._pinned = database, registry, pinned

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
            versions=[replies.version(version, model, live, in_full=False) for version, model in rows[:size]],
            next_page_token=paging.token(rows[size - 1][0].number) if len(rows) > size else "",
        )

    def EvaluateVersion(self, request: pb.EvaluateVersionRequest, _: ServicerContext) -> pb.EvaluateVersionResponse:
        classifier, version, loaded = self._load(request.classifier, request.version)
        metrics = evaluation.evaluate(self._database, loaded, Snapshot.of(classifier), request.with_mistakes)
        if metrics is None:
            raise NotPossibleError(
                f"version {version.number} has no test samples; add labelled rows in the split 'test'"
            )
        return pb.EvaluateVersionResponse(version=version.number, metrics=replies.metrics(metrics))

    def GetHardness(self, request: pb.GetHardnessRequest, _: ServicerContext) -> pb.GetHardnessResponse:
        if request.metric in ("", "ss"):
            version, ranking = self._by_similarity(request)
        elif request.metric in ("cf", "pncf"):
            classifier, version, loaded = self._load(request.classifier, request.version)
            samples, pool = Snapshot.of(classifier), request.pool or _DEFAULT_POOL
            ranking = pools.ranking(self._database, samples, loaded.model, pool, normalised=request.metric == "pncf")
        else:
            raise InvalidInputError(f"metric is {quoted(request.metric)}; use ss, cf or pncf")
        with self._database.read() as session:
            stored = models.rankings(session, version.model_id) if version else []
        return pb.GetHardnessResponse(
            version=version.number if version else 0,
            ranking=replies.ranking(ranking),
            training_rankings=map(replies.ranking, stored),
        )

    def ExportVersion(self, request: pb.ExportVersionRequest, _: ServicerContext) -> Iterator[pb.ExportVersionResponse]:
        classifier, version, loaded = self._load(request.classifier, request.version)
        choices = requests.scope_of(request.scope), request.unseen_bias, request.false_reject_rate
        with exported(self._database, classifier, version, loaded.model, *choices) as file:
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            while data := file.read(_EXPORT_PIECE_BYTES):
                yield pb.ExportVersionResponse(version=version.number, size=size, data=data)

    def PromoteVersion(self, request: pb.PromoteVersionRequest, _: ServicerContext) -> pb.PromoteVersionResponse:
        return pb.PromoteVersionResponse(**self._change(request).promote(request.version))

    def RollBackVersion(self, request: pb.RollBackVersionRequest, _: ServicerContext) -> pb.RollBackVersionResponse:
        return pb.RollBackVersionResponse(**self._change(request).roll_back(request.version))

    def DeleteVersion(self, request: pb.DeleteVersionRequest, _: ServicerContext) -> pb.DeleteVersionResponse:
        self._change(request).delete_version(request.version)
        self._pinned.forget_deleted()
        return pb.DeleteVersionResponse()

    def PruneVersions(self, request: pb.PruneVersionsRequest, _: ServicerContext) -> pb.PruneVersionsResponse:
        outcome = self._change(request).prune(request.keep)
        self._pinned.forget_deleted()
        return pb.PruneVersionsResponse(**outcome)

    def SuggestSamples(self, request: pb.SuggestSamplesRequest, _: ServicerContext) -> pb.SuggestSamplesResponse:
        if request.count < 0:
            raise InvalidInputError(f"count is {request.count}; ask for one sample or more")
        if request.count > MOST_SUGGESTIONS:
            raise LimitError(
                f"count is {request.count}; ask for at most {MOST_SUGGESTIONS}, label those, and ask again"
            )
        classifier, version, loaded = self._load(request.classifier, 0)
        pool, count = request.pool or _DEFAULT_POOL, request.count or _DEFAULT_SUGGESTIONS
        found = pools.suggestions(self._database, Snapshot.of(classifier), loaded.model, pool, count)
        return pb.SuggestSamplesResponse(
            version=version.number,
            suggestions=[
                pb.Suggestion(id=own_id, guess=own.guess, probability=own.probability) for own_id, own in found
            ],
        )

    def _by_similarity(self, request: pb.GetHardnessRequest) -> tuple[Version | None, Ranking]:
        with self._database.read() as session:
            classifier = classifiers.named(session, request.classifier)
            number = request.version or classifier.live_version
            version = versions.get(session, classifier, number) if number else None
            names, prototypes, seen = classes.as_arrays(
                session, version or Snapshot.of(classifier), classifier.prototype_width
            )
        return version, rank_by_similarity(names, prototypes, seen) if names else Ranking("ss", ())

    def _load(self, name: str, number: int) -> tuple[Classifier, Version, LoadedModel]:
        with self._database.read() as session:
            classifier = classifiers.named(session, name)
            version = versions.get(session, classifier, number)
            return classifier, version, models.load(session, version, self._registry.at_hand(name))

    def _change(self, request: _Write) -> Change:
        return Change(self._database, self._registry, request.classifier, requests.key_of(request.request_id, request))
