"""Loads a model with `transformers`, and traces it into an ONNX graph."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers

from zslencoders.errors import PreparationError
from zslencoders.preparing.graphs import OPSET
from zslencoders.preparing.sources import read_json

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load_network(source: Path, loader: Any = None) -> tuple[Any, set[str]]:
    """Load a gathered folder in float32. Also return the weights that it lacks, which hold random values."""
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False, local_files_only=True)
    if getattr(config, "quantization_config", None):  # loading it could fetch and run a kernel
        raise PreparationError("the model's weights are already quantised; give the model that they were made from")
    network, report = (loader or transformers.AutoModel).from_pretrained(
        source,
        config=config,
        use_safetensors=True,
        trust_remote_code=False,
        local_files_only=True,
        dtype=torch.float32,
        attn_implementation="eager",
        output_loading_info=True,
    )
    return network.eval().requires_grad_(False), set(report["missing_keys"])


def load_text_network(source: Path) -> Any:
    """Of a model that also decodes, only the encoder."""
    is_t5 = read_json(source / "config.json").get("model_type") in ("t5", "mt5", "umt5")
    network, missing = load_network(source, transformers.AutoModelForTextEncoding if is_t5 else None)
    if lacking := sorted(key for key in missing if "pooler" not in key):
        raise PreparationError(f"the model's safetensors lack {lacking[0]}; give a whole model, or its ONNX copy")
    network.config.use_cache = False
    return network


def load_tokenizer(source: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False, local_files_only=True)


def run(function: Callable[[torch.Tensor], torch.Tensor], values: Any) -> Any:
    """Call a function of torch's with a NumPy array, and return one."""
    return function(torch.as_tensor(values)).numpy()


class _Call(torch.nn.Module):
    def __init__(self, network: Any, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.network, self._function = network, function

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self._function(values)


def export(
    network: Any, function: Callable[[torch.Tensor], torch.Tensor], name: str, example: Any, axes: dict[int, str]
) -> onnx.ModelProto:
    """Trace a function of one input, which calls `network`. `axes` names the input's axes whose size may vary."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"), torch.no_grad():
        path = str(Path(folder, "traced.onnx"))  # past 2 GB, the weights are written beside it
        torch.onnx.export(
            _Call(network, function).eval(),
            (torch.as_tensor(example),),
            path,
            input_names=[name],
            output_names=["traced"],
            dynamic_axes={name: axes},
            opset_version=OPSET,
            dynamo=False,  # the other exporter takes ten times as long
        )
        return onnx.load(path)
