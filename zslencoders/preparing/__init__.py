"""Turns a model into a prepared encoder: a flat folder that ONNX Runtime can run with no torch and no network."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zslencoders.choice import KINDS, is_hub_name, model_files
from zslencoders.digests import digest_of_files
from zslencoders.errors import PreparationError, cause_of
from zslencoders.extras import check_extra

# Raise a kind's number when preparing would write other files, so that no cache serves the old ones.
_RECIPES = {"text": 6, "image": 1, "image-text": 2}


def prepare(kind: str, model: str | Path, *, legacy: bool = False) -> Path:
    """Return the encoder's folder in the user's cache. A `str` is always a name on the hub, and a `Path` a folder.

    With `legacy`, the encoder gives the vectors that release 0.3.0's client gave.
    """
    with _reporting(kind, model):
        name = model if isinstance(model, str) else f"folder:{digest_of_files(model, model_files(model))}"
        key = hashlib.sha256(f"{name} {legacy} {_RECIPES[kind]}".encode()).hexdigest()[:32]
        folder = _cache() / f"{kind}-{key}"
        if folder.is_dir():
            return folder
        from filelock import FileLock

        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                with _scratch(folder.with_suffix(".partial")) as scratch:
                    _write(kind, model, name, legacy, scratch).rename(folder)
        return folder


def width_of(kind: str, model: str | Path) -> int:
    """The number of values in a model's vectors. Where its configuration tells, no weights are fetched."""
    with _reporting(kind, model):
        from zslencoders.description import Description
        from zslencoders.preparing import sources
        from zslencoders.preparing.text import modules

        if kind == "text":
            with sources.configuration(model) as source:
                if width := modules.read_modules(source).width:
                    return width
        return Description.read(prepare(kind, model)).width


def _write(kind: str, model: str | Path, name: str, legacy: bool, scratch: Path) -> Path:
    from zslencoders.preparing import sources
    from zslencoders.preparing.text.writing import legacy_source, write_text_encoder

    source, target = scratch / "source", scratch / "encoder"
    target.mkdir()
    if kind != "text":
        check_extra("image", "preparing an image model", "PIL", "torch", "transformers")
        from zslencoders.preparing.image import write_image_encoder

        sources.gather(model, source)
        write_image_encoder(source, target, kind, name, legacy).write(target)
        return target
    sources.gather(legacy_source(model) if legacy else model, source, onnx_copy=legacy)
    write_text_encoder(source, target, name, legacy).write(target)
    return target


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "zslengine", "encoders")


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    shutil.rmtree(folder, ignore_errors=True)  # left by a process that was killed
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _reporting(kind: str, model: str | Path) -> Iterator[None]:
    """Check the request, then report any error as a failure to prepare, since the libraries raise many kinds."""
    if kind not in KINDS:
        raise PreparationError(f"the kind of encoder is {kind!r}; use {', '.join(KINDS)}")
    if isinstance(model, str) and not is_hub_name(model):
        raise PreparationError(f"{model[:100]!r} is not a model's name on the hub; give OWNER/NAME")
    if isinstance(model, Path) and not model.is_dir():
        raise PreparationError(f"{model} is not a folder; give a model's folder, or its name on the hub")
    needed = ("filelock", "huggingface_hub", "onnx", "onnxruntime", "pydantic", "tokenizers")
    check_extra("text" if kind == "text" else "image", "preparing an encoder", *needed)
    try:
        yield
    except PreparationError:
        raise
    except Exception as error:
        what = f"the model {model!r}" if isinstance(model, str) else "the model in this folder"
        raise PreparationError(
            f"cannot prepare {what} ({cause_of(error)}); check that it is a whole {kind} model, or choose another"
        ) from error
