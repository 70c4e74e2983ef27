"""What a user has said of a table's form. Whatever is left unset is worked out from the file."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# The headings that give a column each role, best first. `--ROLE-column` names any other.
USUAL_HEADINGS = {
    "name": ("name", "class", "class_name", "label"),
    "description": ("description",),
    "label": ("label", "class"),
    "text": ("text",),
    "image": ("image", "path"),
    "id": ("id",),
    "split": ("split",),
}


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, str] = field(default_factory=dict)  # headings, by role
    ignored: Sequence[str] = ()
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    recorded: Sequence[str] = ()  # the classifier's own headings
    headings_met: set[str] = field(default_factory=set, compare=False)  # folded, of every table read so far

    @property
    def known_headings(self) -> set[str]:
        return {*map(folded, self.columns.values()), *(own for usual in USUAL_HEADINGS.values() for own in usual)}

    @property
    def ignored_but_absent(self) -> list[str]:
        return [own for own in self.ignored if folded(own) not in self.headings_met]


def folded(text: str) -> str:
    """The same for two spellings that differ only in letter case, spacing, or the way an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
