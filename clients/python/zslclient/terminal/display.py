"""Results as lines of text. No markup is applied, so a name is shown as it is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from zslclient.files.tables.escaping import one_line
from zslclient.results import ClassOutlook, RankedClass

_SHOWN_NAMES = 10
_SHOWN_MISTAKES = 3
_SHOWN_DUPLICATES = 5
_SHOWN_CHARACTERS = 100


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    from rich.cells import cell_len

    cells = [header, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)).rstrip()


def live_status(live_version: int) -> str:
    return f"Version {live_version} is live." if live_version else "Nothing is trained yet."


def hardness(classes: Iterable[RankedClass | ClassOutlook]) -> Iterator[str]:
    rows = [(entry.name, f"{entry.score: .4f}", entry.hard, ", ".join(entry.confusers)) for entry in classes]
    return table(("class", "score", "hard", "confusers" if any(row[-1] for row in rows) else ""), rows)


def duplicate_warnings(outlooks: Sequence[ClassOutlook]) -> Iterator[str]:
    duplicates = (sorted((outlook.name, outlook.duplicate_of)) for outlook in outlooks if outlook.duplicate_of)
    pairs = list(dict.fromkeys((first, second) for first, second in duplicates))
    for first, second in pairs[:_SHOWN_DUPLICATES]:
        yield f"Warning: {first!r} and {second!r} have the same prototype; change one, or give them examples."
    if len(pairs) > _SHOWN_DUPLICATES:
        yield f"Warning: {len(pairs)} such pairs in all."


def warnings(sentences: Iterable[str]) -> list[str]:
    return [f"Warning: {sentence}." for sentence in sentences]


def excerpt(text: str) -> str:
    """Return the start of a user's text, as one line that a terminal will only show."""
    line = " ".join(text.split())
    return one_line(line if len(line) <= _SHOWN_CHARACTERS else f"{line[: _SHOWN_CHARACTERS - 3]}...")


def abridged(names: Sequence[str]) -> str:
    rest = len(names) - _SHOWN_NAMES
    return ", ".join(names[:_SHOWN_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def named_lists(lists: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{title}: {abridged(names)}" for title, names in lists.items() if names]


def _cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.1f}"
        case datetime():
            return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    return str(value)


def commonest(mistakes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in Counter(mistakes).most_common(_SHOWN_MISTAKES))
