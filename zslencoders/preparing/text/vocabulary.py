"""Stores a tokenizer, and finds out what it can read."""

import json
from pathlib import Path

from tokenizers import Tokenizer, normalizers

from zslencoders.description import TOKENIZER_FILE, TextDescription
from zslencoders.running.scripts import scripts_of_vocabulary


def write_tokenizer(
    tokenizer: Tokenizer, target: Path, window: int, *, lower_case: bool = False, pad_id: int | None = None
) -> TextDescription:
    """The file cuts and pads as the model needs, so that a program with none of our code can use it as it is."""
    if lower_case:
        steps = [] if tokenizer.normalizer is None else [tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])
    tokenizer.enable_truncation(window)
    tokenizer.no_padding()
    if pad_id is not None:
        tokenizer.enable_padding(length=window, pad_id=pad_id, pad_token=tokenizer.id_to_token(pad_id))
    (target / TOKENIZER_FILE).write_text(stored := tokenizer.to_str(), encoding="utf-8")
    model = json.loads(stored)["model"]
    unknown_id = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
    scripts = scripts_of_vocabulary([tokenizer.decode([token]) for token in range(tokenizer.get_vocab_size())])
    return TextDescription(window=window, pad_id=pad_id, unknown_id=unknown_id, scripts=scripts)
