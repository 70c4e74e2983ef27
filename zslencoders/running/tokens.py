"""Texts to token ids, in pieces that the model can read."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

from zslapi.limits import MOST_TOKENS_A_TEXT
from zslencoders.description import TOKENIZER_FILE, TextDescription
from zslencoders.flags import CUT_SHORT, UNKNOWN_SCRIPT
from zslencoders.running.scripts import letters_by_script

# Calls already run in parallel, each on its caller's thread.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

# A sentence or a paragraph. What ends within a dozen characters, such as "Dear Dr.", joins the next.
_SENTENCE = re.compile(r"\S.{0,11}+.*?(?:(?<=[.!?…؟।])(?=\s)|(?<=[。！？])|(?=\n\r?\n)|\Z)", re.DOTALL)
_MANY_LETTERS = 20
_FIRST_LOOK = 16_000  # characters


class Reading(NamedTuple):
    pieces: list[list[int]]
    flags: int


class TextReader:
    """Reads each text after one prefix."""

    def __init__(self, tokenizer: Tokenizer, description: TextDescription, prefix: str) -> None:
        self._tokenizer, self._description, self._prefix = tokenizer, description, prefix
        example = tokenizer.encode("a")
        inside = [place for place, sequence in enumerate(example.sequence_ids) if sequence is not None]
        # The ids that come before a text's own, and after them.
        self._opening = example.ids[: inside[0]] + tokenizer.encode(prefix.rstrip(), add_special_tokens=False).ids
        self._closing = example.ids[inside[-1] + 1 :]
        self.room = description.window - len(self._opening) - len(self._closing)

    def read(self, texts: Sequence[str]) -> list[Reading]:
        texts = [text if len(text) <= _FIRST_LOOK else self._start_of(text) for text in texts]
        return [self._reading(text, ids) for text, ids in zip(texts, self._ids_of(texts), strict=True)]

    def framed(self, inner: Sequence[int]) -> list[int]:
        """Add the special tokens and the prefix to a text's own ids."""
        return [*self._opening, *inner, *self._closing] or [0]  # a model needs one token

    def _start_of(self, text: str) -> str:
        """Drop what lies well past the limit, since tokenising takes up to 700 bytes a character."""
        size = _FIRST_LOOK
        while size < len(text) and len(self._ids_of([text[:size]])[0]) < 1.25 * MOST_TOKENS_A_TEXT:
            size *= 2
        return text[:size]

    def _ids_of(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch_fast([self._prefix + text for text in texts])  # it releases the GIL
        return [encoding.ids for encoding in encodings]

    def inner(self, ids: list[int]) -> list[int]:
        """Undo `framed`."""
        return ids[len(self._opening) : len(ids) - len(self._closing)]

    def _reading(self, text: str, ids: list[int]) -> Reading:
        flags = UNKNOWN_SCRIPT if self._is_unreadable(text, self.inner(ids)) else 0
        if len(ids) <= self._description.window:
            return Reading([ids or self.framed(ids)], flags)
        if not self._description.reads_windows:
            return Reading([self.framed(self.inner(ids)[: self.room])], flags | CUT_SHORT)
        pieces, cut = self._sentences(text)
        return Reading(pieces, flags | (CUT_SHORT if cut else 0))

    def _sentences(self, text: str) -> tuple[list[list[int]], bool]:
        """Each distinct sentence, in even parts if it is too long itself; and whether any tokens were left unread."""
        pieces, left = dict[tuple[int, ...], None](), MOST_TOKENS_A_TEXT
        for sentence in _SENTENCE.finditer(text):
            inner = self.inner(self._ids_of([sentence[0]])[0])
            read, left = inner[:left], left - len(inner)
            parts = -(-len(read) // self.room)
            for part in range(parts):
                pieces[tuple(read[part * len(read) // parts : (part + 1) * len(read) // parts])] = None
            if left < 0:
                break
        return [self.framed(piece) for piece in pieces or [()]], left < 0

    def _is_unreadable(self, text: str, inner: list[int]) -> bool:
        """Only letters count, unless nothing at all is known: an emoji or a symbol among words is no loss."""
        unknown_id, scripts = self._description.unknown_id, self._description.scripts
        unknown = 0 if unknown_id is None else inner.count(unknown_id)
        if unknown == len(inner):
            return True
        if text.isascii():
            return False
        letters = letters_by_script(text)
        lost = sum(count for script, count in letters.items() if scripts and script not in scripts)
        if unknown:
            (encoding,) = self._tokenizer.encode_batch([text])
            spans = (span for token, span in zip(encoding.ids, encoding.offsets, strict=True) if token == unknown_id)
            lost = max(lost, letters_by_script("".join(text[start:end] for start, end in spans)).total())
        return lost >= _MANY_LETTERS or (lost >= 2 and 3 * lost >= letters.total()) or 0 < lost == letters.total()


def load_tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
