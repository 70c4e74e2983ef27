"""The rules for the names of classifiers, classes and samples, shared by the engine and the client."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property

LONGEST_NAME = 256
NONE_OF_THESE = "(none of these)"  # the label of a sample that fits no class
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# The soft hyphen, zero-width spaces and marks of direction. Joiners and variation selectors are not among them, since
# they change how Persian, Indic scripts and emoji are drawn.
_NEVER_DRAWN = re.compile("[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff]")
# White space, Unicode's default ignorable code points, and the blank Braille cell.
_ALL_INVISIBLE = re.compile(
    "[\\s\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)


def canonical(name: str) -> str:
    """The form that all spellings of a name share: composed (NFC), and without the characters that are never drawn."""
    return name if name.isascii() else unicodedata.normalize("NFC", _NEVER_DRAWN.sub("", name).strip() or name)


class Spellings:
    """Finds a name among known ones, however it is spelt. Older data may hold two spellings, so an exact match wins."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = dict.fromkeys(known)

    def __contains__(self, name: str) -> bool:
        return self.of(name) in self._known

    def of(self, name: str) -> str:
        """Return the known spelling, or the name itself if there is none."""
        return name if name in self._known else self._by_canonical.get(canonical(name), name)

    @cached_property
    def _by_canonical(self) -> dict[str, str]:
        return {canonical(name): name for name in reversed(self._known)}


def in_first_spelling(names: Iterable[str]) -> list[str]:
    """Return the names, each as it was spelt when it first occurred."""
    first: dict[str, str] = {}
    return [first.setdefault(canonical(name), name) for name in names]


def name_fault(name: str) -> str | None:
    """If the name is too long or holds a forbidden character, say so in words that follow the name of its field."""
    if len(name) > LONGEST_NAME:
        return f"has {len(name)} characters; shorten it to {LONGEST_NAME}"
    return f"is {name!r}; remove its line breaks and control characters" if _CONTROL_CHARACTER.search(name) else None


def new_name_fault(name: str) -> str | None:
    """The same, for a name that something is about to get. An invisible one that is already stored stays usable."""
    if (fault := name_fault(name)) or not _ALL_INVISIBLE.fullmatch(name):
        return fault
    first = unicodedata.name(name[0], "unassigned").lower()
    return f"is {name!a:.80}, which is invisible ({first}); give a name that can be seen"


def says_none_of_these(label: str) -> bool:
    """Whether this is `NONE_OF_THESE` as a person may type it: in any letter case, with or without the brackets."""
    return canonical(label).casefold().replace("_", " ").strip("() ").split() == ["none", "of", "these"]


def nearest_name(name: str, known: Iterable[str], cutoff: float) -> str | None:
    """Return the known name most like this one, ignoring letter case, if their similarity reaches `cutoff`."""
    by_folded = {canonical(candidate).casefold(): candidate for candidate in known}
    near = get_close_matches(canonical(name[:LONGEST_NAME]).casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[near[0]] if near else None
