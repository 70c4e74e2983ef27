"""Raw tensors over gRPC, with no codec, and raw bytes over HTTP, where its own route would take JSON."""

from exported_model import best_classes
from mlserver import MLModel
from mlserver.handlers import custom_handler
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from starlette.requests import Request
from starlette.responses import Response


class Model(MLModel):  # type: ignore[misc]
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        # The rows come as one BYTES element, since MLServer would unpack a numeric tensor into a Python list.
        indexes, probabilities = best_classes(payload.inputs[0].data.root[0])
        reply = indexes.tobytes() + probabilities.tobytes()
        output = ResponseOutput(name="best", datatype="BYTES", shape=[1], data=[reply])
        return InferenceResponse(model_name=self.name, outputs=[output])

    @custom_handler(rest_path="/raw")  # type: ignore[untyped-decorator]
    async def raw(self, request: Request) -> Response:
        indexes, probabilities = best_classes(await request.body())
        return Response(indexes.tobytes() + probabilities.tobytes())
