"""What a user has said about a table's form. Whatever is left unset is worked out from the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from zslapi.names import canonical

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
    classifier_headings: Sequence[str] = ()  # the names of its features or attributes
    headings_met: set[str] = field(default_factory=set, compare=False)  # those of every table read so far, folded

    @property
    def known_headings(self) -> set[str]:
        return set(map(folded, self.columns.values())).union(*USUAL_HEADINGS.values())

    @property
    def ignored_but_absent(self) -> list[str]:
        return [heading for heading in self.ignored if folded(heading) not in self.headings_met]


def folded(text: str) -> str:
    """Return a form of the text that ignores letter case, spacing, and how Unicode spells it."""
    return " ".join(canonical(text).casefold().split())


def is_delimiter(text: object) -> bool:
    return isinstance(text, str) and len(text) == 1 and text not in '"\r\n'
