"""Calls on trained versions."""

from pathlib import Path
from typing import Any

from zslapi.v1 import routing_pb2, versions_pb2
from zslclient.arguments import FilePath, OnProgress, Scope
from zslclient.calls.base import Calls
from zslclient.files.atomic import atomic_write
from zslclient.results import Evaluation, Hardness, Rollback, RoutingReport, Version
from zslclient.transport import to_wire
from zslclient.transport.connection import replies
from zslclient.transport.from_wire import decode

_RANKED_A_PAGE = 2000


class VersionCalls(Calls):
    def get_version(self, name: str, version: int = 0) -> Version:
        """Return a version, with its settings and accuracy."""
        request = versions_pb2.GetVersionRequest(classifier=name, version=version)
        return decode(Version, self._server.call(self._server.versions.GetVersion, request).version)

    def list_versions(self, name: str) -> list[Version]:
        """Return a classifier's versions, newest first, without their candidates or their classes' accuracy."""
        request = versions_pb2.ListVersionsRequest(classifier=name)
        pages = self._server.pages(self._server.versions.ListVersions, request)
        return [decode(Version, item) for page in pages for item in page.versions]

    def promote_version(self, name: str, version: int, *, request_id: str = "") -> int:
        """Make a version's model live with the current classes. Return the number of the version that went live."""
        request = versions_pb2.PromoteVersionRequest(classifier=name, version=version, request_id=request_id)
        return self._server.call(self._server.versions.PromoteVersion, request).version

    def roll_back_version(self, name: str, version: int, *, request_id: str = "") -> Rollback:
        """Make a version's model and its classes live again, under a new number. Samples stay as they are."""
        request = versions_pb2.RollBackVersionRequest(classifier=name, version=version, request_id=request_id)
        return decode(Rollback, self._server.call(self._server.versions.RollBackVersion, request))

    def delete_version(self, name: str, version: int, *, request_id: str = "") -> None:
        """Delete a version, unless it is live or an open job starts from it."""
        request = versions_pb2.DeleteVersionRequest(classifier=name, version=version, request_id=request_id)
        self._server.call(self._server.versions.DeleteVersion, request)

    def prune_versions(self, name: str, keep: int, *, request_id: str = "") -> int:
        """Delete all but the newest `keep` versions and those in use. Return how many were deleted."""
        request = versions_pb2.PruneVersionsRequest(
            classifier=name, keep=to_wire.count(keep, "keep"), request_id=request_id
        )
        return self._server.call(self._server.versions.PruneVersions, request).deleted_count

    def evaluate(self, name: str, version: int = 0, *, with_mistakes: bool = False) -> Evaluation:
        """Score a version on the current test samples. `with_mistakes` also counts which classes took wrong rows."""
        request = versions_pb2.EvaluateVersionRequest(classifier=name, version=version, with_mistakes=with_mistakes)
        return decode(Evaluation, self._server.call(self._server.versions.EvaluateVersion, request))

    def _compare(self, name: str, old: int, new: int) -> versions_pb2.CompareVersionsResponse:
        request = versions_pb2.CompareVersionsRequest(classifier=name, old_version=old, new_version=new)
        return self._server.call(self._server.versions.CompareVersions, request)

    def get_routing(self, name: str, version: int = 0) -> RoutingReport:
        """Return a version's threshold for routing, and its precision against coverage on held-out rows."""
        request = routing_pb2.GetRoutingRequest(classifier=name, version=version)
        return decode(RoutingReport, self._server.call(self._server.versions.GetRouting, request).report)

    def set_routing(self, name: str, precision: float | None, *, request_id: str = "") -> RoutingReport:
        """Reject the less sure rows, so that this share of the others are right. None turns routing off.

        It makes a new live version. Each later model gets its own threshold for the same precision.
        """
        share = 0.0 if precision is None else to_wire.real_number(precision, "precision")
        request = routing_pb2.SetRoutingRequest(classifier=name, precision=share, request_id=request_id)
        return decode(RoutingReport, self._server.call(self._server.versions.SetRouting, request).report)

    def get_hardness(self, name: str, version: int = 0, *, metric: str = "ss", pool: str | None = None) -> Hardness:
        """Rank the unseen classes. The metric `ss` needs no training; `cf` and `pncf` need a version and a pool."""
        request = versions_pb2.GetHardnessRequest(
            classifier=name, version=version, metric=metric, pool=pool or "", page_size=_RANKED_A_PAGE
        )
        whole, *later = self._server.pages(self._server.versions.GetHardness, request)
        for page in later:
            whole.ranking.classes.extend(page.ranking.classes)
            for ranking, more in zip(whole.training_rankings, page.training_rankings, strict=True):
                ranking.classes.extend(more.classes)
        return decode(Hardness, whole)

    def export_onnx(
        self,
        name: str,
        path: FilePath,
        *,
        scope: Scope = "all",
        version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
        with_encoder: bool = False,
        on_progress: OnProgress | None = None,
    ) -> int:
        """Write a version as one ONNX file, whole or not at all, and return the version's number.

        `scope`, `unseen_bias` and `false_reject_rate` are as in `classify`, and are fixed in the file. `with_encoder`
        writes a ZIP file in its place, with `classifier.onnx` and the samples' encoder in `encoder/`. A tuned version
        needs it.
        """
        if with_encoder:
            self._server.require_encoding()
        request = versions_pb2.ExportVersionRequest(
            classifier=name,
            with_encoder=bool(with_encoder),
            **to_wire.scoring_fields(scope, version, unseen_bias, false_reject_rate),
        )

        def attempt(options: dict[str, Any]) -> int:
            with atomic_write(Path(path)) as file:
                for piece in replies(self._server.versions.ExportVersion(request, **options)):
                    file.write(piece.data)
                    if on_progress is not None:
                        on_progress(file.tell(), piece.size)
            return int(piece.version)

        return self._server.retried(attempt)
