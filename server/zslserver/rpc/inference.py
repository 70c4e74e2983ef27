"""InferenceService: classifying rows, encoding them, and correcting their answers."""

from collections.abc import Iterator

from grpc import ServicerContext

from zslapi.v1 import common_pb2
from zslapi.v1 import inference_pb2 as pb
from zslapi.v1.inference_pb2_grpc import InferenceServiceServicer
from zslengine.checks import check_name
from zslengine.errors import InvalidInputError
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.rpc.admission.threads import step_aside
from zslserver.rpc.requests import key_of, query_of, rows_of, undo_group_of
from zslserver.service.backend import Backend
from zslserver.service.encoders.encoding import encode
from zslserver.service.inference import Classification, ClassifyStream, VersionChoice, classify, find_version
from zslserver.service.samples.correcting import correct
from zslserver.values import Images, Purpose, Role, Texts


class InferenceService(InferenceServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def Classify(self, request: pb.ClassifyRequest, context: ServicerContext) -> pb.ClassifyResponse:
        served, query = find_version(self._backend, _choice(request)), query_of(request)
        if query.needs_encoder:
            step_aside()
        return _response(classify(self._backend, served, query, context.is_active))

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION_STREAM)
    def ClassifyStream(
        self, messages: Iterator[pb.ClassifyStreamRequest], context: ServicerContext
    ) -> Iterator[pb.ClassifyStreamResponse]:
        stream = ClassifyStream(self._backend, context.is_active)

        def answer(message: pb.ClassifyStreamRequest) -> pb.ClassifyStreamResponse:
            batch = stream.batch_for(_choice(message.request), message.continues_batch)
            return pb.ClassifyStreamResponse(response=_response(batch.classify(query_of(message.request))))

        return map(answer, messages)  # a loop would keep its last message while it waits for the next

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def Encode(self, request: pb.EncodeRequest, context: ServicerContext) -> pb.EncodeResponse:
        if sum(map(bool, (request.texts, request.images, request.descriptions))) != 1:
            raise InvalidInputError(
                "the request is empty, or has several kinds of input; set one of texts, images and descriptions"
            )
        items = Images(list(request.images)) if request.images else Texts(list(request.texts or request.descriptions))
        purpose = Purpose.DESCRIPTIONS if request.descriptions else Purpose.SAMPLES
        step_aside()
        vectors, warnings = encode(self._backend, request.classifier, items, purpose, context.is_active)
        matrix = common_pb2.Matrix(rows=len(vectors), columns=vectors.shape[1], data=vectors.astype("<f4").tobytes())
        return pb.EncodeResponse(vectors=matrix, warnings=warnings)

    @rpc(Role.ADMIN)
    def Correct(self, request: pb.CorrectRequest, context: ServicerContext) -> pb.CorrectResponse:
        check_name(request.classifier, "classifier")  # as in every RPC, this fault is named first
        rows, labels, group = rows_of(request), list(request.labels), undo_group_of(request)
        done = correct(self._backend, request.classifier, rows, labels, key_of(request), context.is_active, group)
        return pb.CorrectResponse(**vars(done))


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
        warnings=result.warnings,
        corrected=b"" if result.corrected is None else result.corrected.tobytes(),
    )
