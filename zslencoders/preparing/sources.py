"""Gathers a model's files into a folder of our own, which is all that the libraries get to see.

That folder has no code and no pickles, and its configuration names no other file, model or kernel.
"""

import json
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zslencoders.choice import model_files
from zslencoders.errors import PreparationError, cause_of

_REFERENCE = re.compile(r".*(_files?|_path|_dir|_implementation(_internal)?)|auto_map|init_inputs|transformers_weights")
_SETTINGS = re.compile(r".*config.*\.json|special_tokens_map\.json")
# What to fetch from the hub. `model_files` then picks from it.
_CONFIGURATION = ["*config*.json", "modules.json"]
_VOCABULARY = ["*token*.json", "*vocab.json", "*vocab.txt", "*merges.txt", "*bpe.codes", "*.model"]
_SAFETENSORS = [
    f"{folder}model{ending}"
    for folder in ("", "[0-9]*/")
    for ending in (".safetensors", "-*-of-*[0-9].safetensors", ".safetensors.index.json")
]
_ONNX_COPY = [f"{folder}model.onnx{ending}" for folder in ("", "onnx/") for ending in ("", "_data", ".data")]

CANNOT_FETCH = "cannot fetch the model"  # a client that reads this from a worker fetches the model itself

# The hub's library reads these as it loads.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
if not os.isatty(2):
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def gather(model: str | Path, folder: Path, *, onnx_copy: bool = False) -> None:
    """Take the safetensors. Take the ONNX copy if there are none, or the model has code of its own, or if asked."""
    origin = _download(model, onnx_copy) if isinstance(model, str) else model
    names = [path.as_posix() for path in model_files(origin)]
    copy = [name for name in names if "model.onnx" in name]
    tensors = [name for name in names if name.endswith(".safetensors")]
    if onnx_copy and not copy:
        raise PreparationError("the model has no onnx/model.onnx; give a model or a folder that has one")
    if not copy and not _has_safetensors(origin):
        raise PreparationError(
            "the model has no model.safetensors and no onnx/model.onnx, and pickled weights such as pytorch_model.bin "
            "are never loaded; save it with safetensors, and give that folder"
        )
    _gather_settings(origin, folder)
    for name in tensors + (copy if onnx_copy or _needs_copy(origin) else []):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in copy:  # onnx follows no links
            shutil.copyfile(origin / name, folder / name)
        else:
            (folder / name).symlink_to((origin / name).resolve())


@contextmanager
def configuration(model: str | Path) -> Iterator[Path]:
    """A passing folder with the model's settings, and no weights."""
    with tempfile.TemporaryDirectory() as folder:
        _gather_settings(_snapshot(model, _CONFIGURATION) if isinstance(model, str) else model, Path(folder))
        yield Path(folder)


def read_json(path: Path) -> Any:
    """A file that is absent sets nothing."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise PreparationError(f"the model's {path.name} is not JSON ({error}); give a whole model") from None


def _has_safetensors(origin: Path) -> bool:
    """Those of a Dense module are not the network's."""
    return any(origin.glob("model*.safetensors")) or any(origin.glob("0_*/model*.safetensors"))


def _needs_copy(origin: Path) -> bool:
    return not _has_safetensors(origin) or "auto_map" in read_json(origin / "config.json")


def _gather_settings(origin: Path, folder: Path) -> None:
    for name in model_files(origin):
        if name.suffix == ".safetensors" or name.name.startswith("model.onnx"):
            continue
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if _SETTINGS.fullmatch(path.name):
            path.write_text(json.dumps(_without_references(read_json(origin / name))))
        else:
            shutil.copyfile(origin / name, path)
        if path.name == "model.safetensors.index.json":
            for shard in read_json(path)["weight_map"].values():
                if not re.fullmatch(r"[\w-]+\.safetensors", shard):
                    raise PreparationError(f"{name} names {shard[:100]!r}; keep the weights beside it, as safetensors")


def _without_references(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {
        key: _without_references(value)
        for key, value in settings.items()
        # A tokenizer takes a string for its vocabulary or merges as a path.
        if not _REFERENCE.fullmatch(key) and key not in ("vocab", "merges", "source_spm", "target_spm")
    }


def _download(model: str, onnx_copy: bool) -> Path:
    """Fetch no more than `gather` will take: a repository often has its weights in several forms."""
    if onnx_copy:
        return _cached_copy(model) or _snapshot(model, ["tokenizer.json", *_ONNX_COPY])
    origin = _snapshot(model, _CONFIGURATION + _VOCABULARY + _SAFETENSORS)
    return _snapshot(model, _CONFIGURATION + _VOCABULARY + _SAFETENSORS + _ONNX_COPY) if _needs_copy(origin) else origin


def _cached_copy(model: str) -> Path | None:
    """The copy that release 0.3.0 fetched, whatever the hub has by now."""
    from huggingface_hub import try_to_load_from_cache

    weights, vocabulary = (try_to_load_from_cache(model, name) for name in ("onnx/model.onnx", "tokenizer.json"))
    return Path(vocabulary).parent if isinstance(weights, str) and isinstance(vocabulary, str) else None


def _snapshot(model: str, patterns: list[str]) -> Path:
    """With no network, this gives what the hub's cache holds."""
    from huggingface_hub import snapshot_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(snapshot_download(model, allow_patterns=patterns))
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise PreparationError(
            f"{CANNOT_FETCH} {model!r} ({cause_of(error)}); check its name and the network, or give a folder"
        ) from None
