"""The servicer. A classifier is what the protocol calls a model."""

import json
from collections.abc import Iterator, Mapping
from importlib.metadata import version

import grpc
import numpy as np
from grpc import ServicerContext

from zslapi.limits import MESSAGE_BYTES
from zslengine.errors import NotPossibleError
from zslserver.errors import CorruptDataError, LimitError, NewerModelError, NotFoundError
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.rpc.admission.threads import step_aside
from zslserver.rpc.open_inference import parameters, tensors
from zslserver.rpc.open_inference.messages import SERVICE, Message, message_class
from zslserver.rpc.status import status_of
from zslserver.service.backend import Backend
from zslserver.service.health import Health
from zslserver.service.inference import Batch, Classification, Query, VersionChoice, find_version, labels_of
from zslserver.values import Role

_InferResponse, _StreamResponse = message_class("ModelInferResponse"), message_class("ModelStreamInferResponse")
_LABEL_BYTES = 20  # what a label takes beside its name: a length, a probability and an index


class OpenInferenceService:
    def __init__(self, backend: Backend, health: Health) -> None:
        self._backend, self._health = backend, health

    def add_to(self, server: grpc.Server) -> None:
        handlers = {}
        for method in SERVICE.methods:
            streaming, unary = grpc.stream_stream_rpc_method_handler, grpc.unary_unary_rpc_method_handler
            make = streaming if method.client_streaming else unary
            request, response = message_class(method.input_type.name), message_class(method.output_type.name)
            handlers[method.name] = make(getattr(self, method.name), request.FromString, response.SerializeToString)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)])

    @rpc(None, CallKind.HEALTH)
    def ServerLive(self, *_: object) -> Message:
        return message_class("ServerLiveResponse")(live=True)

    @rpc(None, CallKind.HEALTH)
    def ServerReady(self, *_: object) -> Message:
        return message_class("ServerReadyResponse")(ready=self._health.ready)

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def ServerMetadata(self, *_: object) -> Message:
        reply = message_class("ServerMetadataResponse")
        return reply(name="zslengine", version=version("zslengine"), extensions=["classification", "parameters"])

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def ModelReady(self, request: Message, _: ServicerContext) -> Message:
        try:
            find_version(self._backend, VersionChoice(request.name, parameters.version_of(request.version)))
        except (NotFoundError, NotPossibleError, CorruptDataError, NewerModelError):
            return message_class("ModelReadyResponse")(ready=False)
        return message_class("ModelReadyResponse")(ready=True)

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def ModelMetadata(self, request: Message, _: ServicerContext) -> Message:
        served = find_version(self._backend, VersionChoice(request.name, parameters.version_of(request.version)))
        count, width = len(served.model.classes.names), served.model.core.feature_width
        features = {"name": tensors.INPUT, "datatype": "FP32", "shape": [-1, width]}
        return message_class("ModelMetadataResponse")(
            name=request.name,
            versions=[str(served.number)],
            platform="onnx_onnxv1",
            inputs=[{"name": "texts", "datatype": "BYTES", "shape": [-1]} if served.tuned else features],
            outputs=[
                {"name": "probabilities", "datatype": "FP32", "shape": [-1, count]},
                {"name": "class_names", "datatype": "BYTES", "shape": [count]},
                {"name": "rejected", "datatype": "BOOL", "shape": [-1]},
            ],
        )

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION_STREAM)
    def ModelStreamInfer(self, stream: Iterator[Message], context: ServicerContext) -> Iterator[Message]:
        def answer(request: Message) -> Message:
            try:
                return _StreamResponse(infer_response=self.ModelInfer(request, context))
            except Exception as error:  # it fails one request, and the stream goes on
                return _StreamResponse(error_message=status_of(error)[1], infer_response={"id": request.id})

        return map(answer, stream)  # a loop would keep its last message while it waits for the next

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def ModelInfer(self, request: Message, context: ServicerContext) -> Message:
        at_least = parameters.number_of(request.parameters, "min_version", int)
        choice = VersionChoice(request.model_name, parameters.version_of(request.model_version), at_least)
        served = find_version(self._backend, choice)
        (rows, shape), options = tensors.rows_of(request), parameters.options_of(request.parameters)
        outputs, raw = parameters.outputs_of(request), bool(request.raw_input_contents)
        query = Query(rows, outputs.get("probabilities", 1), options, parameters.labels_of(request.parameters))
        if query.needs_encoder:
            step_aside()
        batch = Batch(self._backend, served, context.is_active)
        result = batch.classify(query) if query.top_k else batch.distribution(query)
        labels = labels_of(served, query).values()
        positions = {name: at for at, name in enumerate(labels)} or served.model.classes.positions
        response = _InferResponse(model_name=request.model_name, model_version=str(served.number), id=request.id)
        for output in outputs:
            if output == "class_names":
                tensors.add_texts(response, output, list(positions), [len(positions)], raw)
            elif output == "rejected":
                flags = np.zeros(len(rows), bool) if result.rejected is None else result.rejected
                tensors.add_numbers(response, output, flags.reshape(shape or 1), raw)
            elif isinstance(result, Classification):
                tensors.add_texts(
                    response, output, _labels(result, positions), [*shape, result.probabilities.shape[1]], raw
                )
            else:
                tensors.add_numbers(response, output, result.probabilities.reshape(*shape, len(positions)), raw)
        if result.warnings:
            response.parameters["warnings"].string_param = json.dumps(list(result.warnings))
        return response


def _labels(result: Classification, positions: Mapping[str, int]) -> list[str]:
    names = [result.class_names[index] for index in result.class_indexes.ravel().tolist()]
    if sum(_LABEL_BYTES + len(name.encode()) for name in names) > MESSAGE_BYTES:
        raise LimitError("the labels would not fit in one message; send fewer rows, or ask for fewer classes")
    pairs = zip(names, result.probabilities.ravel().tolist(), strict=True)
    return [f"{probability:f}:{positions[name]}:{name}" for name, probability in pairs]
