"""The words that set some texts apart from others. It needs no list of words, so it works in any language."""

import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import groupby

_MOST_TERMS = 6
_LEAST_SHARE, _LEAST_LIFT = 0.1, 2.5  # of the texts that hold a term; and how many times its share elsewhere that is
_LONGEST_WORD = 40
_PIECE_LENGTHS = range(2, 7)
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def terms_in(text: str) -> set[str]:
    """A text's words or, in a script without spaces, its runs of a few characters."""
    terms: set[str] = set()
    for kind, characters in groupby(unicodedata.normalize("NFKC", text).lower().replace("’", "'"), _kind):
        run = "".join(characters).strip("'")
        if kind == "unspaced":
            terms.update(_pieces(run))
        elif kind == "spaced" and 1 < len(run) <= _LONGEST_WORD:
            terms.add(run)
    return terms


def telling_terms(inside: Collection[set[str]], outside: Counter[str], outside_count: int) -> list[str]:
    """`inside` has the terms of each of a group's texts, and `outside` counts the other texts that hold each term."""
    scores = {}
    for term, count in Counter(term for terms in inside for term in terms).items():
        share, elsewhere = count / len(inside), (outside[term] + 0.5) / (outside_count + 5)
        if count > 1 and share >= _LEAST_SHARE and share >= _LEAST_LIFT * elsewhere:
            scores[term] = share * math.log(share / elsewhere)
    chosen: list[str] = []
    for term in sorted(scores, key=lambda term: (-scores[term], -len(term), term)):
        if len(chosen) < _MOST_TERMS and not _overlaps(term, chosen):
            chosen.append(term)
    return chosen


@lru_cache(1 << 14)
def _kind(character: str) -> str:
    # Marks count as letters, which `\w` gets wrong: Hindi and Thai write their vowels with them.
    if unicodedata.category(character)[0] not in "LMN" and character not in "'\u200c":
        return ""
    return "unspaced" if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else "spaced"


def _pieces(run: str) -> Iterator[str]:
    starts = [index for index, character in enumerate(run) if unicodedata.category(character)[0] != "M"] + [len(run)]
    for length in _PIECE_LENGTHS:
        yield from (run[start:end] for start, end in zip(starts, starts[length:], strict=False))


def _overlaps(term: str, chosen: Iterable[str]) -> bool:
    """A run of characters that holds either end of a chosen one, or lies inside it, is likely part of the same word."""
    return _kind(term[0]) == "unspaced" and any(
        term in other or other[0] in term or other[-1] in term for other in chosen
    )
