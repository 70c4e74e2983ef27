"""Calls on trained versions."""

import os
from pathlib import Path
from typing import Any

from zslapi.v1 import versions_pb2
from zslclient.calls.base import Calls, OnProgress
from zslclient.files.atomic import whole_file
from zslclient.results import Evaluation, Hardness, Rollback, Version
from zslclient.transport import to_wire
from zslclient.transport.connection import replies
from zslclient.transport.from_wire import decode
from zslclient.transport.to_wire import Scope


class VersionCalls(Calls):
    def get_version(self, name: str, version: int = 0) -> Version:
        request = versions_pb2.GetVersionRequest(classifier=name, version=version)
        return decode(Version, self._link.call(self._link.versions.GetVersion, request).version)

    def list_versions(self, name: str) -> list[Version]:
        pages = self._link.pages(self._link.versions.ListVersions, versions_pb2.ListVersionsRequest(classifier=name))
        return [decode(Version, item) for page in pages for item in page.versions]

    def promote_version(self, name: str, version: int, *, request_id: str = "") -> int:
        """Make a version's model live with today's classes, and return the number of the version that went live."""
        request = versions_pb2.PromoteVersionRequest(classifier=name, version=version, request_id=request_id)
        return self._link.call(self._link.versions.PromoteVersion, request).version

    def roll_back_version(self, name: str, version: int, *, request_id: str = "") -> Rollback:
        """Make a version's model and its classes live again, under a new number."""
        request = versions_pb2.RollBackVersionRequest(classifier=name, version=version, request_id=request_id)
        return decode(Rollback, self._link.call(self._link.versions.RollBackVersion, request))

    def delete_version(self, name: str, version: int, *, request_id: str = "") -> None:
        request = versions_pb2.DeleteVersionRequest(classifier=name, version=version, request_id=request_id)
        self._link.call(self._link.versions.DeleteVersion, request)

    def prune_versions(self, name: str, keep: int, *, request_id: str = "") -> int:
        """Delete all but the newest `keep` versions and those in use. Return how many were deleted."""
        request = versions_pb2.PruneVersionsRequest(
            classifier=name, keep=to_wire.count(keep, "keep"), request_id=request_id
        )
        return self._link.call(self._link.versions.PruneVersions, request).deleted_count

    def evaluate(self, name: str, version: int = 0, *, with_mistakes: bool = False) -> Evaluation:
        """Score a version on the test samples as they stand now."""
        request = versions_pb2.EvaluateVersionRequest(classifier=name, version=version, with_mistakes=with_mistakes)
        return decode(Evaluation, self._link.call(self._link.versions.EvaluateVersion, request))

    def get_hardness(self, name: str, version: int = 0, *, metric: str = "ss", pool: str | None = None) -> Hardness:
        """Rank the unseen classes. The metrics `cf` and `pncf` read a pool, by default `unlabeled`."""
        request = versions_pb2.GetHardnessRequest(classifier=name, version=version, metric=metric, pool=pool or "")
        return decode(Hardness, self._link.call(self._link.versions.GetHardness, request))

    def export_onnx(
        self,
        name: str,
        path: str | os.PathLike[str],
        *,
        scope: Scope = "all",
        version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
        on_progress: OnProgress | None = None,
    ) -> int:
        """Write the file whole or not at all, and return the version that it holds."""
        request = versions_pb2.ExportVersionRequest(
            classifier=name, **to_wire.answering(scope, version, unseen_bias, false_reject_rate)
        )

        def attempt(options: dict[str, Any]) -> int:
            with whole_file(Path(path)) as file:
                for piece in replies(self._link.versions.ExportVersion(request, **options)):
                    file.write(piece.data)
                    if on_progress is not None:
                        on_progress(file.tell(), piece.size)
            return int(piece.version)

        return self._link.retried(attempt)
