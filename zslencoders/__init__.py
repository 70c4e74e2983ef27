"""Texts and images to vectors. ONNX Runtime runs an encoder, and torch is needed only to prepare one."""
