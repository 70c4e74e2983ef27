"""VersionService: trained versions, and what they say about the classes and samples."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from grpc import ServicerContext

from zslapi.v1 import routing_pb2
from zslapi.v1 import versions_pb2 as pb
from zslapi.v1.versions_pb2_grpc import VersionServiceServicer
from zslengine import Ranking
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.rpc.requests import key_of, options_of
from zslserver.service.backend import Backend
from zslserver.service.review.suggesting import suggest_samples
from zslserver.service.versions.changing import delete_version, promote_version, prune_versions, roll_back_version
from zslserver.service.versions.comparing import compare_versions
from zslserver.service.versions.measuring import evaluate_version, get_hardness
from zslserver.service.versions.reading import export_version, get_version, list_versions
from zslserver.service.versions.routing import get_routing, set_routing
from zslserver.values import Role


class VersionService(VersionServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @rpc(Role.ADMIN)
    def GetVersion(self, request: pb.GetVersionRequest, _: ServicerContext) -> pb.GetVersionResponse:
        version = get_version(self._backend, request.classifier, request.version)
        return pb.GetVersionResponse(version=pb.Version(**asdict(version)))

    @rpc(Role.ADMIN)
    def ListVersions(self, request: pb.ListVersionsRequest, _: ServicerContext) -> pb.ListVersionsResponse:
        page = list_versions(self._backend, request.classifier, request.page_size, request.page_token)
        versions = [pb.Version(**asdict(version)) for version in page.items]
        return pb.ListVersionsResponse(versions=versions, next_page_token=page.next_token)

    @rpc(Role.ADMIN)
    def EvaluateVersion(self, request: pb.EvaluateVersionRequest, _: ServicerContext) -> pb.EvaluateVersionResponse:
        evaluation = evaluate_version(self._backend, request.classifier, request.version, request.with_mistakes)
        return pb.EvaluateVersionResponse(**asdict(evaluation))

    @rpc(Role.ADMIN)
    def CompareVersions(self, request: pb.CompareVersionsRequest, _: ServicerContext) -> pb.CompareVersionsResponse:
        comparison = compare_versions(self._backend, request.classifier, request.old_version, request.new_version)
        return pb.CompareVersionsResponse(**asdict(comparison))

    @rpc(Role.ADMIN)
    def GetRouting(self, request: routing_pb2.GetRoutingRequest, _: ServicerContext) -> routing_pb2.GetRoutingResponse:
        report = get_routing(self._backend, request.classifier, request.version)
        return routing_pb2.GetRoutingResponse(report=routing_pb2.RoutingReport(**asdict(report)))

    @rpc(Role.ADMIN)
    def SetRouting(self, request: routing_pb2.SetRoutingRequest, _: ServicerContext) -> routing_pb2.SetRoutingResponse:
        report = set_routing(self._backend, request.classifier, request.precision, key_of(request))
        return routing_pb2.SetRoutingResponse(report=routing_pb2.RoutingReport(**asdict(report)))

    @rpc(Role.ADMIN)
    def GetHardness(self, request: pb.GetHardnessRequest, _: ServicerContext) -> pb.GetHardnessResponse:
        hardness = get_hardness(
            self._backend,
            request.classifier,
            request.version,
            request.metric,
            request.pool,
            request.page_size,
            request.page_token,
        )
        return pb.GetHardnessResponse(
            version=hardness.version,
            ranking=_ranking(hardness.ranking),
            training_rankings=map(_ranking, hardness.training_rankings),
            next_page_token=hardness.next_page_token,
        )

    @rpc(Role.ADMIN)
    def SuggestSamples(self, request: pb.SuggestSamplesRequest, _: ServicerContext) -> pb.SuggestSamplesResponse:
        shortlist = suggest_samples(
            self._backend, request.classifier, request.count, request.pool, request.with_content
        )
        return pb.SuggestSamplesResponse(**asdict(shortlist))

    @rpc(Role.ADMIN, CallKind.TRANSFER)
    def ExportVersion(self, request: pb.ExportVersionRequest, _: ServicerContext) -> Iterator[pb.ExportVersionResponse]:
        options = options_of(request)
        for piece in export_version(self._backend, request.classifier, request.version, options, request.with_encoder):
            yield pb.ExportVersionResponse(**vars(piece))

    @rpc(Role.ADMIN)
    def PromoteVersion(self, request: pb.PromoteVersionRequest, _: ServicerContext) -> pb.PromoteVersionResponse:
        live = promote_version(self._backend, request.classifier, request.version, key_of(request))
        return pb.PromoteVersionResponse(version=live)

    @rpc(Role.ADMIN)
    def RollBackVersion(self, request: pb.RollBackVersionRequest, _: ServicerContext) -> pb.RollBackVersionResponse:
        rollback = roll_back_version(self._backend, request.classifier, request.version, key_of(request))
        return pb.RollBackVersionResponse(**vars(rollback))

    @rpc(Role.ADMIN)
    def DeleteVersion(self, request: pb.DeleteVersionRequest, _: ServicerContext) -> pb.DeleteVersionResponse:
        delete_version(self._backend, request.classifier, request.version, key_of(request))
        return pb.DeleteVersionResponse()

    @rpc(Role.ADMIN)
    def PruneVersions(self, request: pb.PruneVersionsRequest, _: ServicerContext) -> pb.PruneVersionsResponse:
        count = prune_versions(self._backend, request.classifier, request.keep, key_of(request))
        return pb.PruneVersionsResponse(deleted_count=count)


def _ranking(ranking: Ranking) -> pb.Ranking:
    """`asdict` would take most of a page's time."""
    fields: dict[str, Any] = vars(ranking) | {"classes": [vars(entry) for entry in ranking.classes]}
    return pb.Ranking(**fields)
