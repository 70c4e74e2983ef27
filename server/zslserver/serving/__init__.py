"""Live versions, held in memory and run by ONNX Runtime."""
