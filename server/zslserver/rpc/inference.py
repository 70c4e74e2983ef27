import struct
from collections.abc import Iterator

import numpy as np
from grpc import ServicerContext

from zslapi.v1 import inference_pb2 as pb
from zslapi.v1.inference_pb2_grpc import InferenceServiceServicer
from zslengine.arrays import Floats
from zslengine.errors import InvalidInputError
from zslserver.rpc import requests
from zslserver.rpc.status import with_status_codes
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.runtime import Question, ServedVersion


@with_status_codes
class InferenceService(InferenceServiceServicer):
    def __init__(self, versions: PinnedVersions) -> None:
        self._versions = versions

    def Classify(self, request: pb.ClassifyRequest, _: ServicerContext) -> pb.ClassifyResponse:
        return _answer(self._served(request), request)

    def ClassifyStream(
        self, stream: Iterator[pb.ClassifyStreamRequest], _: ServicerContext
    ) -> Iterator[pb.ClassifyStreamResponse]:
        name, served, first_row = "", None, 0
        for message in stream:
            request = message.request
            if not message.continues_batch:
                name, served, first_row = request.classifier, self._served(request), 0
            elif served is None or request.classifier != name:
                raise InvalidInputError("continues_batch is set, but no batch of this classifier precedes it; unset it")
            elif request.version not in (0, served.number) or request.min_version > served.number:
                raise InvalidInputError(
                    f"version is {request.version} and min_version is {request.min_version}, but version "
                    f"{served.number} began this batch; unset continues_batch"
                )
            yield pb.ClassifyStreamResponse(response=_answer(served, request, first_row))
            first_row += request.features.rows

    def _served(self, request: pb.ClassifyRequest) -> ServedVersion:
        return self._versions.get(request.classifier, request.version, request.min_version)


def _answer(served: ServedVersion, request: pb.ClassifyRequest, first_row: int = 0) -> pb.ClassifyResponse:
    features, scope = requests.matrix_of(request.features, "features"), requests.scope_of(request.scope)
    is_plain = request.top_k in (0, 1) and not (first_row or request.unseen_bias or request.false_reject_rate)
    if is_plain and len(features) == 1:
        return _one_answer(served, *served.best_of_one(features, scope))
    question = Question(scope, request.unseen_bias, request.false_reject_rate)
    best, probabilities, rejected = served.classify(features, request.top_k, question, first_row)
    # One row's classes are already distinct, and sorting them would be a fair share of its latency.
    used, indexes = (best[0], np.arange(best.size)) if len(best) == 1 else np.unique(best, return_inverse=True)
    return pb.ClassifyResponse(
        version=served.number,
        top_k=best.shape[1],
        class_names=[served.model.classes.names[position] for position in used.tolist()],
        class_indexes=indexes.astype("<i4").tobytes(),
        probabilities=probabilities.astype("<f4", copy=False).tobytes(),
        rejected=b"" if rejected is None else rejected.tobytes(),
    )


def _one_answer(served: ServedVersion, position: int, probability: Floats) -> pb.ClassifyResponse:
    return pb.ClassifyResponse(
        version=served.number,
        top_k=1,
        class_names=[served.model.classes.names[position]],
        class_indexes=bytes(4),
        probabilities=struct.pack("<f", probability),
    )
