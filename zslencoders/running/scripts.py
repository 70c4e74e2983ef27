"""Tells which writing systems a text, or a vocabulary, is in."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

_MANY_TOKENS = 1000
_LARGE_SHARE = 0.02
_MANY_SCRIPTS = 5


def letters_by_script(text: str) -> Counter[str]:
    counts = Counter[str]()
    for character, count in Counter(unicodedata.normalize("NFKC", text)).items():
        if script := _script_of(character):
            counts[script] += count
    return counts


def scripts_of_vocabulary(tokens: Sequence[str]) -> tuple[str, ...]:
    """The scripts that a model was trained on, or none if it is multilingual.

    An English vocabulary also has the letters of Greek or Russian, so it spells such a text out with no unknown token,
    and its model still makes nothing of it. A script that a model knows has many tokens.
    """
    counts = Counter(script for token in tokens for script in set(map(_script_of, token)) if script)
    least = min(_MANY_TOKENS, _LARGE_SHARE * len(tokens))
    known = tuple(sorted(script for script, count in counts.items() if count >= least))
    return known if len(known) < _MANY_SCRIPTS else ()


@lru_cache(maxsize=8192)
def _script_of(character: str) -> str:
    """A letter's name in Unicode begins with its script. Anything but a letter has none."""
    if unicodedata.category(character) not in ("Lu", "Ll", "Lt", "Lo"):
        return ""
    script = unicodedata.name(character, "UNNAMED").partition(" ")[0]
    return "KANA" if script in ("HIRAGANA", "KATAKANA") else script
