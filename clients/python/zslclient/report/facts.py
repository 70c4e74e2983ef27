"""What the server knows about one version."""

from dataclasses import dataclass

import grpc
import numpy as np
from numpy.typing import NDArray

from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.results import ClassAccuracy, Classifier, Hardness, Metrics, Mistake, Progress, RoutingReport, Version
from zslclient.workflows.comparing import current_metrics

_MOST_TEXTS, _MOST_IMAGES = 5000, 200  # of the mistakes that the page holds, so that it stays a few megabytes


@dataclass(frozen=True, eq=False)
class Facts:
    classifier: Classifier
    version: Version | None
    hardness: Hardness
    names: list[str]
    seen: NDArray[np.bool_]
    prototypes: np.ndarray
    metrics: Metrics | None
    mistakes: list[Mistake]
    routing: RoutingReport | None
    steps: list[Progress]

    @property
    def tested(self) -> dict[str, ClassAccuracy]:
        return {entry.name: entry for entry in self.metrics.classes} if self.metrics else {}


def gather(client: Client, name: str, number: int, with_samples: bool) -> Facts:
    hardness = client.get_hardness(name, number)
    number = hardness.version  # the report stays on this version, even if another goes live
    classes = client.list_classes(name, version=number, with_prototypes=True)
    version = client.get_version(name, number) if number else None
    classifier = client.get_classifier(name)
    metrics = current_metrics(client, name, number, with_mistakes=True) if version else None
    mistakes, routing = [], None
    try:
        routing = client.get_routing(name, number) if version else None
        if metrics and with_samples:
            most = _MOST_IMAGES if "image" in classifier.encoder else _MOST_TEXTS
            mistakes = client.list_mistakes(name, number, count=most)
    except ZslError as error:
        if error.code != grpc.StatusCode.UNIMPLEMENTED:  # an older server has neither
            raise
    return Facts(
        classifier=classifier,
        version=version,
        hardness=hardness,
        names=[entry.name for entry in classes],
        seen=np.array([entry.seen for entry in classes], bool),
        prototypes=np.array([entry.prototype for entry in classes], np.float32),
        metrics=metrics,
        mistakes=mistakes,
        routing=routing,
        steps=[step for _, steps in client.watch_job(name, version.job_id) for step in steps] if version else [],
    )
