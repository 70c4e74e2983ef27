"""Raw tensors over gRPC, with no codec."""

from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from onnx_model import best_classes


class Model(MLModel):  # type: ignore[misc]
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        # The rows come as one BYTES element, since MLServer would unpack a numeric tensor into a Python list.
        indexes, probabilities = best_classes(payload.inputs[0].data.root[0])
        reply = indexes.tobytes() + probabilities.tobytes()
        output = ResponseOutput(name="best", datatype="BYTES", shape=[1], data=[reply])
        return InferenceResponse(model_name=self.name, outputs=[output])
