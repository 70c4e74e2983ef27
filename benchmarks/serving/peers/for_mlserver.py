"""Raw tensors over gRPC, with no codec."""

from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from onnx_model import best_classes


class Model(MLModel):  # type: ignore[misc]
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        # As one BYTES element: MLServer would unpack a numeric tensor into a Python list.
        indexes, shares = best_classes(payload.inputs[0].data.root[0])
        output = ResponseOutput(name="best", datatype="BYTES", shape=[1], data=[indexes.tobytes() + shares.tobytes()])
        return InferenceResponse(model_name=self.name, outputs=[output])
