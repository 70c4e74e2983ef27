"""Texts to token ids, in windows that the model can read."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

from zslapi.limits import MOST_TOKENS_A_TEXT
from zslencoders.description import TOKENIZER_FILE, TextDescription
from zslencoders.flags import CUT_SHORT, UNKNOWN_SCRIPT

# Calls already run in parallel, each on its caller's thread.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")


class Reading(NamedTuple):
    windows: list[list[int]]
    flags: int


class TextReader:
    def __init__(self, folder: Path, description: TextDescription) -> None:
        self._description = description
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        example = self._tokenizer.encode("a")
        inside = [place for place, sequence in enumerate(example.sequence_ids) if sequence is not None]
        self._opening, self._closing = example.ids[: inside[0]], example.ids[inside[-1] + 1 :]

    def read(self, texts: Sequence[str], prefix: str) -> list[Reading]:
        encodings = self._tokenizer.encode_batch_fast([prefix + text for text in texts])
        return [self._reading(encoding.ids) for encoding in encodings]

    def _reading(self, ids: list[int]) -> Reading:
        window = self._description.window
        flags = UNKNOWN_SCRIPT if 3 * ids.count(self._description.unknown_id or -1) >= len(ids) else 0
        if len(ids) <= window:
            return Reading([ids], flags)
        room = window - len(self._opening) - len(self._closing)
        inside = ids[len(self._opening) : len(ids) - len(self._closing)]
        most = MOST_TOKENS_A_TEXT if self._description.reads_windows else room
        pieces = [inside[:most][start : start + room] for start in range(0, min(most, len(inside)), room)]
        flags |= CUT_SHORT if len(inside) > most else 0
        return Reading([self._opening + piece + self._closing for piece in pieces], flags)
