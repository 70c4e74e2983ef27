"""Finds near copies among texts, by their words.

A typo can move a text's vector as far as another meaning does, and a tuned encoder draws a whole class together. Words
tell a copy from a neighbour whatever the encoder is.
"""

import hashlib
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

Words = tuple[str, ...]

_MOST_WORDS = 400  # a longer text is one word, its digest, so that only case and punctuation may differ
_WORDS_FOR_EDITS = (3, 4)  # a text of so many words may have one edit, or two
_MOST_CANDIDATES = 16
_SPARE_CHARACTERS = 100
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Chinese and Japanese, each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_NEGATIONS = frozenset(("no", "not", "never", "cannot", "cant", "dont", "doesnt", "didnt", "isnt", "wont", "without"))


class Wording(NamedTuple):
    fingerprint: int  # of the text as it was written
    length: int
    words: Words

    @classmethod
    def of(cls, text: str) -> "Wording":
        """Keep a corrected text. Its words are shared with the others'."""
        return cls(hash(text), len(text), tuple(map(sys.intern, _words_of(text))))


class NearTexts:
    def __init__(self, wordings: Sequence[Wording | None]) -> None:
        """Of equally near texts, the first is chosen."""
        self._words = [wording.words if wording else () for wording in wordings]
        self._same: dict[int | Words, int] = {}
        holders: dict[str, list[int]] = defaultdict(list)
        for position, wording in enumerate(wordings):
            if wording:
                self._same.setdefault(wording.fingerprint, position)
                if wording.words and self._same.setdefault(wording.words, position) == position:
                    for word in set(wording.words):
                        holders[word].append(position)
        self._holders = {word: np.array(positions) for word, positions in holders.items()}
        self._sizes = np.array([len(set(words)) for words in self._words])
        self._longest = max((2 * wording.length + _SPARE_CHARACTERS for wording in wordings if wording), default=-1)
        self.byte_count = 16 * sum(map(len, self._words)) + 256 * (len(self._words) + len(holders))

    def matches(self, texts: Sequence[str]) -> Iterator[tuple[int, int, bool]]:
        """For each text that is a near copy: its position, the nearest, and whether their words are the same."""
        for row, text in enumerate(texts):
            if len(text) > self._longest:
                continue
            words = _words_of(text)
            if (position := self._same.get(hash(text), self._same.get(words))) is not None:
                yield row, position, True
            elif (position := self._nearest(words)) is not None:
                yield row, position, False

    def _nearest(self, words: Words) -> int | None:
        distinct = set(words)
        if not (lists := [self._holders[word] for word in distinct if word in self._holders]):
            return None
        shared, most = np.bincount(np.concatenate(lists)), len(_WORDS_FOR_EDITS) + 1  # a lost space spoils two words
        near = np.flatnonzero(shared >= max(len(distinct) - most, 1))
        unshared = self._sizes[near] + len(distinct) - 2 * shared[near]
        near, unshared, found = near[unshared <= 2 * most], unshared[unshared <= 2 * most], []
        for position in near[np.argsort(unshared, kind="stable")[:_MOST_CANDIDATES]].tolist():
            shorter, longer = sorted((self._words[position], words), key=len)
            allowed = sum(len(shorter) >= count for count in _WORDS_FOR_EDITS)
            if edits := next((count for count in range(1, allowed + 1) if _is_within(longer, shorter, count)), 0):
                found.append((edits, position))
        return min(found)[1] if found else None


def _words_of(text: str) -> Words:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold().translate(_punctuation()))
    return tuple(words) if len(words) <= _MOST_WORDS else (hashlib.sha256(" ".join(words).encode()).hexdigest(),)


@cache
def _punctuation() -> dict[int, str]:
    marks = {code: " " for code in range(0x10000) if unicodedata.category(chr(code)).startswith("P")}
    return marks | dict.fromkeys(map(ord, "'\u2019"), "")


def _is_within(longer: Words, shorter: Words, edits: int, is_start: bool = True) -> bool:
    """An edit is a typo, a lost space, or a word before or after the text.

    A word inside the text counts twice, since it often narrows the meaning. One word in place of another is no edit.
    """
    if edits < 0 or len(longer) - len(shorter) > edits:
        return False
    start = _common_start(longer, shorter)
    longer, shorter = longer[start:], shorter[start:]
    if not (edits and longer):
        return longer == shorter
    if shorter and _is_typo(longer[0], shorter[0]) and _is_within(longer[1:], shorter[1:], edits - 1, False):
        return True
    if shorter and "".join(longer[:2]) == shorter[0] and _is_within(longer[2:], shorter[1:], edits - 1, False):
        return True
    is_start = is_start and not start
    cost = 1 if is_start or not shorter else 2
    return longer[0] not in _NEGATIONS and _is_within(longer[1:], shorter, edits - cost, is_start)


def _is_typo(left: str, right: str) -> bool:
    """One letter more, less or different, or two swapped. "Plan A" is not "plan B", nor "can" "can't"."""
    if len(left) == len(right) == 1 or (left in _NEGATIONS) != (right in _NEGATIONS):
        return False
    start = _common_start(left, right)
    left, right = left[start:], right[start:]
    is_swap = left[:2] == right[1::-1] and left[2:] == right[2:]
    return is_swap or left[1:] in (right, right[1:]) or left == right[1:]


def _common_start(left: Sequence[str], right: Sequence[str]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(left), len(right)))
