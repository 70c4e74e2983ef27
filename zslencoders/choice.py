"""How a model is named, and which of its files count. This needs only the base install."""

import re
from pathlib import Path

KindAndModel = tuple[str, str]

KINDS = ("text", "image", "image-text")
DEFAULT_MODELS = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "image": "microsoft/resnet-50",
    "image-text": "google/siglip-base-patch16-224",
}
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_NAME = r"[A-Za-z0-9_]([A-Za-z0-9_.-]{0,94}[A-Za-z0-9_])?"
_MODULE_FILE = (
    r"(config|modules|config_sentence_transformers|sentence_[a-z-]+_config|(pre)?processor_config)\.json"
    r"|(tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab)\.json|(vocab|merges)\.txt|bpe\.codes"
    r"|(spiece|spm|sentencepiece|sentencepiece\.bpe|tokenizer)\.model"
    r"|model(-[0-9]+-of-[0-9]+)?\.safetensors|model\.safetensors\.index\.json"
)
# sentence-transformers keeps each module in a numbered folder, such as 1_Pooling.
_MODEL_FILE = re.compile(rf"([0-9]+_\w+/)?({_MODULE_FILE})|(onnx/)?model\.onnx([_.]data)?", re.ASCII)


def is_hub_name(model: str) -> bool:
    """NAME or OWNER/NAME, and so never an absolute path, a step upwards or a URL."""
    return re.fullmatch(f"({_NAME}/)?{_NAME}", model) is not None and ".." not in model and "--" not in model


def is_model_file(name: str) -> bool:
    """Whether preparing may read a file, given its path from the model's top. Pickles and code never count."""
    return _MODEL_FILE.fullmatch(name) is not None


def model_files(folder: Path) -> list[Path]:
    """The files of a model's folder that preparing may read, relative to it and sorted."""
    found = (path.relative_to(folder) for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.is_file())
    return sorted(path for path in found if is_model_file(path.as_posix()))


def name_as_text(class_name: str, kind: str) -> str:
    """The description of a class that has none, for this kind of encoder."""
    words = class_name.replace("_", " ")
    if kind == "image-text":  # SigLIP's tokenizer drops a hyphen, and so runs the words together
        words = words.replace("-", " ")
    return class_name if words.isspace() else words


def recorded_models(text: str, shared_space: bool) -> tuple[KindAndModel | None, KindAndModel | None]:
    """Read what a classifier records, such as `image:A; descriptions:B`, as the encoders of samples and descriptions.

    Text in any other form is a user's note, and names no model.
    """
    parts = dict(part.partition(":")[::2] for part in text.split("; "))
    samples = next(((kind, parts[kind]) for kind in KINDS if parts.get(kind)), None)
    if parts.get("descriptions"):
        return samples, ("text", parts["descriptions"])
    return samples, samples if shared_space and samples and samples[0] != "image" else None
