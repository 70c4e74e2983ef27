"""Matches names as people type them to the classes that they mean."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from zslapi.names import Spellings
from zslclient.files.tables.cells import text_of
from zslclient.files.tables.layout import folded


class NameMatcher:
    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}
        self._spellings, self._loose = Spellings(names), defaultdict(list)
        for position, name in enumerate(names):
            self._loose[folded(name)].append(position)

    def position(self, name: str) -> int | None:
        """Find a class, ignoring case and spacing unless two differ only so. `1.0`, as pandas writes it, finds `1`."""
        if name in self._spellings:
            return self._exact[self._spellings.of(name)]
        alike = self._loose.get(folded(name), [])
        if not alike and re.fullmatch(r"-?\d+\.\d+(e\+\d+)?", name) and float(name).is_integer():
            return self._exact.get(text_of(float(name)))
        return alike[0] if len(alike) == 1 else None


def distinct(labels: Iterable[str]) -> list[str]:
    """Return the different labels in sorted order, each in its commonest spelling."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(folded(label), label)
    return sorted(spellings.values())
