"""Runs a model on rows: in ONNX Runtime, or directly for a few of its classes."""
