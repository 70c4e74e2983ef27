"""The rules for the names of classifiers, classes and samples, shared by the engine and the client."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

LONGEST_NAME = 256
NONE_OF_THESE = "(none of these)"  # the label of a sample that fits no class
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def name_fault(name: str) -> str | None:
    """If the name is too long or holds a forbidden character, say so in words that follow the name of its field."""
    if len(name) > LONGEST_NAME:
        return f"has {len(name)} characters; shorten it to {LONGEST_NAME}"
    return f"is {name!r}; remove its line breaks and control characters" if _CONTROL_CHARACTER.search(name) else None


def says_none_of_these(label: str) -> bool:
    """Whether this is `NONE_OF_THESE` as a person may type it: in any letter case, with or without the brackets."""
    return label.casefold().replace("_", " ").strip("() ").split() == ["none", "of", "these"]


def nearest_name(name: str, known: Iterable[str], cutoff: float) -> str | None:
    """Return the known name most like this one, ignoring letter case, if their similarity reaches `cutoff`."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = get_close_matches(name[:LONGEST_NAME].casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[near[0]] if near else None
