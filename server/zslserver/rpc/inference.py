"""InferenceService: classifying rows."""

from collections.abc import Iterator

from grpc import ServicerContext

from zslapi.v1 import inference_pb2 as pb
from zslapi.v1.inference_pb2_grpc import InferenceServiceServicer
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.rpc.requests import matrix_of, options_of
from zslserver.service.backend import Backend
from zslserver.service.inference import Classification, ClassifyStream, VersionChoice, classify, find_version
from zslserver.values import Role


class InferenceService(InferenceServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def Classify(self, request: pb.ClassifyRequest, _: ServicerContext) -> pb.ClassifyResponse:
        served = find_version(self._backend, _choice(request))
        return _response(classify(served, matrix_of(request.features, "features"), request.top_k, options_of(request)))

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION_STREAM)
    def ClassifyStream(
        self, messages: Iterator[pb.ClassifyStreamRequest], _: ServicerContext
    ) -> Iterator[pb.ClassifyStreamResponse]:
        stream = ClassifyStream(self._backend)
        for message in messages:
            request = message.request
            served = stream.version_for(_choice(request), message.continues_batch)
            rows = matrix_of(request.features, "features")
            result = stream.classify(served, rows, request.top_k, options_of(request))
            yield pb.ClassifyStreamResponse(response=_response(result))


def _choice(request: pb.ClassifyRequest) -> VersionChoice:
    return VersionChoice(request.classifier, request.version, request.min_version)


def _response(result: Classification) -> pb.ClassifyResponse:
    return pb.ClassifyResponse(
        version=result.version,
        top_k=result.probabilities.shape[1],
        class_names=result.class_names,
        class_indexes=result.class_indexes.astype("<i4").tobytes(),
        probabilities=result.probabilities.astype("<f4", copy=False).tobytes(),
        rejected=b"" if result.rejected is None else result.rejected.tobytes(),
    )
