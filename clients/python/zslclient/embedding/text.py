"""A sentence-embedding model in its ONNX form, which needs no torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslclient.embedding.hub import check_extra, loading

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_ONNX_COPIES = {DEFAULT_MODEL: "Xenova/all-MiniLM-L6-v2"}
_FILES = ("onnx/model.onnx", "tokenizer.json")
_MOST_TOKENS = 256
_TOKENS_PER_RUN = 1024


class TextEncoder:
    """Encodes a text as the mean of its tokens' vectors, at unit length."""

    block_size = 1024

    def __init__(self, model: str) -> None:
        check_extra("text", "onnxruntime", "tokenizers", "huggingface_hub")
        with loading(model, " and ".join(_FILES)):
            import onnxruntime
            from tokenizers import Tokenizer

            weights, vocabulary = (_file(_ONNX_COPIES.get(model, model), name) for name in _FILES)
            options = onnxruntime.SessionOptions()
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(vocabulary)
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(_MOST_TOKENS)
            self.width = self(["a"]).shape[1]

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Texts of one length run together, so that none is padded."""
        tokens = [encoded.ids for encoded in self._tokenizer.encode_batch(list(texts))]
        lengths, vectors = np.array(list(map(len, tokens))), dict[int, NDArray[np.float32]]()
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for group in np.array_split(alike, -(-len(alike) * length // _TOKENS_PER_RUN)):
                vectors.update(zip(group, self._run(np.array([tokens[row] for row in group], np.int64)), strict=True))
        return np.stack([vectors[row] for row in range(len(tokens))])

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        outputs = self._session.run(None, {field.name: inputs[field.name] for field in self._session.get_inputs()})
        means = outputs[0].mean(1)
        return means / np.linalg.norm(means, axis=1, keepdims=True)


def _file(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(model).is_absolute():
        return str(Path(model, name))
    # A cached copy saves a request to the hub, and cannot change from one command to the next.
    return cached if isinstance(cached := try_to_load_from_cache(model, name), str) else hf_hub_download(model, name)
