"""Gathers a model's files into a folder of our own, which is all that the libraries get to see.

That folder has no code and no pickles, and its configuration names no other file, model or kernel.
"""

import json
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zslencoders.choice import is_model_file, model_files
from zslencoders.errors import PreparationError, cause_of

_REFERENCE = re.compile(r".*(_files?|_path|_dir|_implementation(_internal)?)|auto_map|init_inputs|transformers_weights")
_SETTINGS = re.compile(r".*config.*\.json|special_tokens_map\.json")


def gather(model: str | Path, folder: Path, *, onnx_copy: bool = False) -> None:
    """Take the safetensors. Take the ONNX copy if there are none, or the model has code of its own, or if asked."""
    names, fetch = _listing(model)
    _gather_settings([name for name in names if not _is_weights(name)], fetch, folder)
    copy = [name for name in names if "model.onnx" in name]
    tensors = [name for name in names if name.endswith(".safetensors")]
    dense = [name for name in tensors if "_Dense/" in name]
    own_code = "config.json" in names and "auto_map" in read_json(fetch("config.json"))
    if onnx_copy and not copy:
        raise PreparationError("the model has no onnx/model.onnx; give a model or a folder that has one")
    if not copy and tensors == dense:
        raise PreparationError(
            "the model has no model.safetensors and no onnx/model.onnx, and pickled weights such as pytorch_model.bin "
            "are never loaded; save it with safetensors, and give that folder"
        )
    for name in copy + dense if copy and (onnx_copy or own_code or tensors == dense) else tensors:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in copy:  # onnx follows no links
            shutil.copyfile(fetch(name), folder / name)
        else:
            (folder / name).symlink_to(fetch(name).resolve())


@contextmanager
def configuration(model: str | Path) -> Iterator[Path]:
    """A passing folder with only the model's settings."""
    names, fetch = _listing(model)
    with tempfile.TemporaryDirectory() as folder:
        _gather_settings([name for name in names if re.search(r"(config.*|modules)\.json", name)], fetch, Path(folder))
        yield Path(folder)


def read_json(path: Path) -> Any:
    """A file that is absent sets nothing."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise PreparationError(f"the model's {path.name} is not JSON ({error}); give a whole model") from None


def _is_weights(name: str) -> bool:
    return name.endswith(".safetensors") or "model.onnx" in name


def _gather_settings(names: list[str], fetch: Callable[[str], Path], folder: Path) -> None:
    for name in names:
        original, path = fetch(name), folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if _SETTINGS.fullmatch(path.name):
            path.write_text(json.dumps(_without_references(read_json(original))))
        else:
            shutil.copyfile(original, path)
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


def _listing(model: str | Path) -> tuple[list[str], Callable[[str], Path]]:
    """The names of a model's files, and a function that gives the path of one."""
    if isinstance(model, Path):
        return [path.as_posix() for path in model_files(model)], model.joinpath
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not os.isatty(2):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download, snapshot_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    with _fetching(model):
        # With no network, this gives the hub's cache as it stands.
        snapshot = Path(snapshot_download(model, allow_patterns=["config.json", "tokenizer.json"]))
        names = _names_on_hub(model, snapshot)

    def fetch(name: str) -> Path:
        with _fetching(model):
            return Path(hf_hub_download(model, name, revision=snapshot.name))

    return sorted(filter(is_model_file, names)), fetch


def _names_on_hub(model: str, snapshot: Path) -> list[str]:
    from huggingface_hub import list_repo_files

    return list_repo_files(model, revision=snapshot.name)


@contextmanager
def _fetching(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise PreparationError(
            f"cannot fetch the model {model!r} ({cause_of(error)}); check its name and the network, or give a folder"
        ) from None
