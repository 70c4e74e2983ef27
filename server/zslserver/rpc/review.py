"""ReviewService: mistakes, labels that are likely wrong, and groups that may be new classes."""

from dataclasses import asdict
from typing import Any

from grpc import ServicerContext

from zslapi.v1 import review_pb2 as pb
from zslapi.v1.review_pb2_grpc import ReviewServiceServicer
from zslserver.rpc.admission.policy import rpc
from zslserver.rpc.requests import key_of, sample_ids_of
from zslserver.service.backend import Backend
from zslserver.service.review.accepting import accept_group
from zslserver.service.review.discovering import Group, discover_groups
from zslserver.service.review.mistakes import list_mistakes
from zslserver.service.review.wrong_labels import confirm_labels, suggest_corrections
from zslserver.values import Role


class ReviewService(ReviewServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @rpc(Role.ADMIN)
    def ListMistakes(self, request: pb.ListMistakesRequest, _: ServicerContext) -> pb.ListMistakesResponse:
        wanted, paging = (request.version, request.label, request.guess), (request.page_size, request.page_token)
        version, page = list_mistakes(self._backend, request.classifier, *wanted, *paging)
        mistakes = [pb.Mistake(**vars(item)) for item in page.items]
        return pb.ListMistakesResponse(version=version, mistakes=mistakes, next_page_token=page.next_token)

    @rpc(Role.ADMIN)
    def SuggestCorrections(
        self, request: pb.SuggestCorrectionsRequest, _: ServicerContext
    ) -> pb.SuggestCorrectionsResponse:
        wanted = request.count, request.with_content, request.with_confirmed
        return pb.SuggestCorrectionsResponse(**asdict(suggest_corrections(self._backend, request.classifier, *wanted)))

    @rpc(Role.ADMIN)
    def ConfirmLabels(self, request: pb.ConfirmLabelsRequest, _: ServicerContext) -> pb.ConfirmLabelsResponse:
        confirm_labels(self._backend, request.classifier, sample_ids_of(request.ids), key_of(request))
        return pb.ConfirmLabelsResponse()

    @rpc(Role.ADMIN)
    def DiscoverGroups(self, request: pb.DiscoverGroupsRequest, _: ServicerContext) -> pb.DiscoverGroupsResponse:
        found = discover_groups(self._backend, request.classifier, request.count)
        groups = map(_group, found.groups)
        return pb.DiscoverGroupsResponse(version=found.version, groups=groups, checked_count=found.checked_count)

    @rpc(Role.ADMIN)
    def AcceptGroup(self, request: pb.AcceptGroupRequest, context: ServicerContext) -> pb.AcceptGroupResponse:
        new = request.name, request.descriptions, sample_ids_of(request.ids)
        done = accept_group(self._backend, request.classifier, *new, key_of(request), context.is_active)
        return pb.AcceptGroupResponse(version=done.version, warnings=done.warnings)


def _group(group: Group) -> pb.Group:
    examples = [vars(sample) | {"split": f"SPLIT_{sample.split.name}"} for sample in group.examples]
    fields: dict[str, Any] = vars(group) | {"examples": examples}
    return pb.Group(**fields)
