"""The Open Inference Protocol v2, which Triton's and KServe's clients speak (docs/reference/open-inference.md)."""
