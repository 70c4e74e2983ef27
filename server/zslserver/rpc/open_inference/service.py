"""The servicer. A classifier is what the protocol calls a model."""

from collections.abc import Iterator
from importlib.metadata import version

import grpc
import numpy as np
from grpc import ServicerContext

from zslapi.limits import MESSAGE_BYTES
from zslengine.errors import NotPossibleError
from zslserver.errors import CorruptDataError, LimitError, NewerModelError, NotFoundError
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.rpc.open_inference import parameters, tensors
from zslserver.rpc.open_inference.messages import SERVICE, Message, message_class
from zslserver.rpc.status import status_of
from zslserver.service.backend import Backend
from zslserver.service.health import Health
from zslserver.service.inference import VersionChoice, find_version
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
        count = len(served.model.classes.names)
        return message_class("ModelMetadataResponse")(
            name=request.name,
            versions=[str(served.number)],
            platform="onnx_onnxv1",
            inputs=[{"name": tensors.INPUT, "datatype": "FP32", "shape": [-1, served.model.core.feature_width]}],
            outputs=[
                {"name": "probabilities", "datatype": "FP32", "shape": [-1, count]},
                {"name": "class_names", "datatype": "BYTES", "shape": [count]},
                {"name": "rejected", "datatype": "BOOL", "shape": [-1]},
            ],
        )

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION_STREAM)
    def ModelStreamInfer(self, stream: Iterator[Message], _: ServicerContext) -> Iterator[Message]:
        for request in stream:
            try:
                reply = _StreamResponse(infer_response=self.ModelInfer(request))
            except Exception as error:  # it fails one request, and the stream goes on
                reply = _StreamResponse(error_message=status_of(error)[1], infer_response={"id": request.id})
            yield reply

    @rpc(Role.CLASSIFY, CallKind.CLASSIFICATION)
    def ModelInfer(self, request: Message, *_: object) -> Message:
        at_least = parameters.number_of(request.parameters, "min_version", int)
        choice = VersionChoice(request.model_name, parameters.version_of(request.model_version), at_least)
        served = find_version(self._backend, choice)
        features, options = tensors.features_of(request), parameters.options_of(request.parameters)
        outputs, names = parameters.outputs_of(request), served.model.classes.names
        rows, batch, raw = np.atleast_2d(features), features.shape[:-1], bool(request.raw_input_contents)
        wants_all_classes = outputs.get("probabilities") == 0
        if wants_all_classes:
            table, rejected = served.distribution(rows, options)
        else:
            best, table, rejected = served.classify(rows, outputs.get("probabilities", 1), options)
        response = _InferResponse(model_name=request.model_name, model_version=str(served.number), id=request.id)
        for output in outputs:
            if output == "class_names":
                tensors.add_texts(response, output, names, [len(names)], raw)
            elif output == "rejected":
                flags = np.zeros(len(rows), bool) if rejected is None else rejected
                tensors.add_numbers(response, output, flags.reshape(batch or 1), raw)
            elif wants_all_classes:
                tensors.add_numbers(response, output, table.reshape(*batch, len(names)), raw)
            else:
                labels = _labels(best.ravel().tolist(), table.ravel().tolist(), names)
                tensors.add_texts(response, output, labels, [*batch, best.shape[1]], raw)
        return response


def _labels(positions: list[int], probabilities: list[float], names: tuple[str, ...]) -> list[str]:
    if sum(_LABEL_BYTES + len(names[position].encode()) for position in positions) > MESSAGE_BYTES:
        raise LimitError("the labels would not fit in one message; send fewer rows, or ask for fewer classes")
    return [f"{probability:f}:{at}:{names[at]}" for at, probability in zip(positions, probabilities, strict=True)]
