from collections.abc import Iterator
from importlib.metadata import version

import grpc
import numpy as np
from grpc import ServicerContext

from zslapi.limits import MESSAGE_BYTES
from zslengine.errors import NotPossibleError
from zslserver.errors import CorruptDataError, LimitError, NewerModelError, NotFoundError
from zslserver.rpc.health import Health
from zslserver.rpc.open_inference import parameters, tensors
from zslserver.rpc.open_inference.messages import SERVICE, Message, message_class
from zslserver.rpc.status import status_of, with_status_codes
from zslserver.serving.pinned import PinnedVersions

_InferResponse, _StreamResponse = message_class("ModelInferResponse"), message_class("ModelStreamInferResponse")
_LABEL_BYTES = 20  # beside its name: a length, a probability and an index


@with_status_codes
class OpenInferenceService:
    def __init__(self, versions: PinnedVersions, health: Health) -> None:
        self._versions, self._health = versions, health

    def add_to(self, server: grpc.Server) -> None:
        handlers = {}
        for rpc in SERVICE.methods:
            make = (
                grpc.stream_stream_rpc_method_handler if rpc.client_streaming else grpc.unary_unary_rpc_method_handler
            )
            request, response = message_class(rpc.input_type.name), message_class(rpc.output_type.name)
            handlers[rpc.name] = make(getattr(self, rpc.name), request.FromString, response.SerializeToString)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)])

    def ServerLive(self, *_: object) -> Message:
        return message_class("ServerLiveResponse")(live=True)

    def ServerReady(self, *_: object) -> Message:
        return message_class("ServerReadyResponse")(ready=self._health.ready)

    def ServerMetadata(self, *_: object) -> Message:
        reply = message_class("ServerMetadataResponse")
        return reply(name="zslengine", version=version("zslengine"), extensions=["classification", "parameters"])

    def ModelReady(self, request: Message, _: ServicerContext) -> Message:
        try:
            self._versions.get(request.name, parameters.version_of(request.version))
        except (NotFoundError, NotPossibleError, CorruptDataError, NewerModelError):
            return message_class("ModelReadyResponse")(ready=False)
        return message_class("ModelReadyResponse")(ready=True)

    def ModelMetadata(self, request: Message, _: ServicerContext) -> Message:
        served = self._versions.get(request.name, parameters.version_of(request.version))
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

    def ModelInfer(self, request: Message, _: ServicerContext) -> Message:
        return self._infer(request)

    def ModelStreamInfer(self, stream: Iterator[Message], _: ServicerContext) -> Iterator[Message]:
        for request in stream:
            try:
                reply = _StreamResponse(infer_response=self._infer(request))
            except Exception as error:  # it fails one request, and the stream goes on
                reply = _StreamResponse(error_message=status_of(error)[1], infer_response={"id": request.id})
            yield reply

    def _infer(self, request: Message) -> Message:
        at_least = parameters.number_of(request.parameters, "min_version", int)
        served = self._versions.get(request.model_name, parameters.version_of(request.model_version), at_least)
        features, question = tensors.features_of(request), parameters.question_of(request.parameters)
        outputs, names = parameters.outputs_of(request), served.model.classes.names
        rows, batch, raw = np.atleast_2d(features), features.shape[:-1], bool(request.raw_input_contents)
        whole = outputs.get("probabilities") == 0
        if whole:
            table, rejected = served.distribution(rows, question)
        else:
            best, table, rejected = served.classify(rows, outputs.get("probabilities", 1), question)
        response = _InferResponse(model_name=request.model_name, model_version=str(served.number), id=request.id)
        for output in outputs:
            if output == "class_names":
                tensors.add_texts(response, output, names, [len(names)], raw)
            elif output == "rejected":
                flags = np.zeros(len(rows), bool) if rejected is None else rejected
                tensors.add_numbers(response, output, flags.reshape(batch or 1), raw)
            elif whole:
                tensors.add_numbers(response, output, table.reshape(*batch, len(names)), raw)
            else:
                labels = _labels(best.ravel().tolist(), table.ravel().tolist(), names)
                tensors.add_texts(response, output, labels, [*batch, best.shape[1]], raw)
        return response


def _labels(positions: list[int], shares: list[float], names: tuple[str, ...]) -> list[str]:
    if sum(_LABEL_BYTES + len(names[position].encode()) for position in positions) > MESSAGE_BYTES:
        raise LimitError("the labels would not fit in one message; send fewer rows, or ask for fewer classes")
    return [f"{share:f}:{position}:{names[position]}" for position, share in zip(positions, shares, strict=True)]
