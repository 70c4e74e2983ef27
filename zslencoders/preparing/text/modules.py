"""Reads what a sentence-transformers model says of itself: its modules, its prompts and its length."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from zslapi.limits import MOST_TOKENS_A_TEXT
from zslencoders.errors import PreparationError
from zslencoders.preparing.sources import read_json

# Older files have a switch for each mode. Several modes are joined in this order.
_POOLING_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_LAYERS = ("Dense", "LayerNorm", "Normalize", "Dropout")
_USUAL_WINDOW = 256


@dataclass(frozen=True)
class Layer:
    """One module of a model."""

    kind: str
    folder: Path
    settings: dict[str, Any]


@dataclass(frozen=True)
class Modules:
    network: Path  # the folder of the transformer and its tokenizer
    window: int
    pooling: tuple[str, ...]
    layers: tuple[Layer, ...] = ()
    width: int | None = None
    lower_case: bool = False
    sample_prefix: str = ""
    description_prefix: str = ""
    pools_prefix: bool = True
    is_static: bool = False


def plain_modules(source: Path, window: int = _USUAL_WINDOW, pooling: str = "mean") -> Modules:
    """For a model that lists no modules: the mean of its tokens, at unit length."""
    config = read_json(source / "config.json")
    width = config.get("hidden_size") or config.get("dim") or config.get("d_model")
    return Modules(source, window, (pooling,), (Layer("Normalize", source, {}),), width)


def read_modules(source: Path) -> Modules:
    if not (listed := read_json(source / "modules.json")):
        architecture = (read_json(source / "config.json").get("architectures") or [""])[0]
        mode = "lasttoken" if architecture.endswith("ForCausalLM") else "mean"
        return plain_modules(source, _window(source, {}), mode)
    network, *layers = _layers(source, listed)
    modules = _static(network) if network.kind == "StaticEmbedding" else _transformer(network, layers.pop(0))
    width = [modules.width, *(layer.settings["out_features"] for layer in layers if layer.kind == "Dense")][-1]
    settings = read_json(source / "config_sentence_transformers.json")
    if kept := settings.get("truncate_dim"):
        layers.append(Layer("Truncate", source, {"width": kept}))
        width = width and min(width, kept)
    samples, descriptions = _prefixes(settings)
    return replace(modules, layers=tuple(layers), width=width, sample_prefix=samples, description_prefix=descriptions)


def _transformer(network: Layer, pooling: Layer) -> Modules:
    settings: Any = next(map(read_json, sorted(network.folder.glob("sentence_*_config.json"))), {})
    if "message" in settings.get("modality_config", {}):
        raise PreparationError("the model reads its input through a chat template; choose one that takes plain text")
    modes = _pooling_modes(pooling.settings)
    token_width = pooling.settings.get("embedding_dimension") or pooling.settings["word_embedding_dimension"]
    return Modules(
        network.folder,
        _window(network.folder, settings),
        modes,
        width=len(modes) * token_width,
        lower_case=settings.get("do_lower_case", False),
        pools_prefix=pooling.settings.get("include_prompt", True),
    )


def _static(network: Layer) -> Modules:
    truncation = read_json(network.folder / "tokenizer.json").get("truncation") or {}
    return Modules(network.folder, truncation.get("max_length", MOST_TOKENS_A_TEXT), ("mean",), is_static=True)


def _layers(source: Path, listed: list[dict[str, Any]]) -> list[Layer]:
    kinds = [module["type"].rpartition(".")[2] for module in listed]
    start = ["StaticEmbedding"] if kinds[0] == "StaticEmbedding" else ["Transformer", "Pooling"]
    layers = []
    for place, (module, kind) in enumerate(zip(listed, kinds, strict=True)):
        fits = kind in (start[place : place + 1] or _LAYERS) and len(listed) >= len(start)
        if not fits or not module["type"].startswith("sentence_transformers."):
            raise PreparationError(
                f"module {place} of the model is {module['type'][:100]!r}, which is not supported there; choose a "
                f"model with a Transformer and a Pooling, or a StaticEmbedding, and then any of {', '.join(_LAYERS)}"
            )
        folder = source / module["path"]
        if not folder.resolve().is_relative_to(source.resolve()):
            raise PreparationError(f"module {place} of the model lies outside its folder; move it inside")
        layers.append(Layer(kind, folder, read_json(folder / "config.json")))
    return layers


def _pooling_modes(settings: dict[str, Any]) -> tuple[str, ...]:
    modes = settings.get("pooling_mode") or [mode for key, mode in _POOLING_SWITCHES.items() if settings.get(key)]
    modes = (modes,) if isinstance(modes, str) else tuple(modes) or ("mean",)
    if not set(modes) <= set(known := _POOLING_SWITCHES.values()):
        raise PreparationError(f"the model pools by {str(modes)[:100]}; choose one that pools by {', '.join(known)}")
    return modes


def _window(network: Path, settings: dict[str, Any]) -> int:
    config = read_json(network / "config.json")
    positions = config.get("max_position_embeddings") or config.get("n_positions") or 0
    if config.get("model_type") in ("roberta", "xlm-roberta", "camembert", "mpnet"):
        positions -= config.get("pad_token_id", 1) + 1  # they count positions from after that id
    stated = settings.get("max_seq_length") or read_json(network / "tokenizer_config.json").get("model_max_length") or 0
    # A tokenizer with no limit states a huge one.
    return int(min((limit for limit in (stated, positions) if 0 < limit < 1e9), default=_USUAL_WINDOW))


def _prefixes(settings: dict[str, Any]) -> tuple[str, str]:
    """A default prompt serves for everything. Otherwise a sample is a query, and a description a document."""
    prompts = settings.get("prompts") or {}
    if default := prompts.get(settings.get("default_prompt_name")):
        return default, default
    document = next((prompts[name] for name in ("document", "passage", "corpus") if prompts.get(name)), "")
    return prompts.get("query") or "", document
