"""Runs the halves of a prepared encoder in ONNX Runtime."""
