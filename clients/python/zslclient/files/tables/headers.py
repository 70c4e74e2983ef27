"""Finds a table's row of headings, which may lie under a title."""

import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice, tee
from statistics import median_high

from zslclient.errors import ZslError
from zslclient.files.tables.cells import Grid, Row, is_blank, text_of
from zslclient.files.tables.layout import Layout, folded

FIRST_ROWS = 40
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


def split_off_header(rows: Iterator[Row], layout: Layout, delimiter: str = "") -> Grid:
    rows, ahead = tee(row for row in rows if row.number >= (layout.header_row or 1))
    if not (first := list(islice(filterfalse(is_blank, ahead), FIRST_ROWS))):
        raise ZslError("there are no rows; give a row of headings, and a row for each item under it")
    header = first[0 if layout.header_row else _header_position(first, layout)]
    headings, below = list(map(text_of, header.cells)), [row for row in first if row.number > header.number]
    is_known = heading_count(header, layout.known_headings) or set(headings[1:]) <= set(layout.classifier_headings)
    if not (layout.header_row or is_known) and _are_values(headings[1:]):
        raise ZslError(f"row {header.number} holds numbers; put a row of headings above it, or set --header-row")
    if _lacks_index_heading(headings, below):
        headings.insert(0, "")
    return Grid(headings, (row for row in rows if row.number > header.number), delimiter, header.number)


def heading_count(row: Row, headings: set[str]) -> int:
    return len({folded(text_of(cell)) for cell in row.cells} & headings)


def _header_position(rows: Sequence[Row], layout: Layout) -> int:
    """Find the first row with known headings, or else the first that is as full as the rows below it."""
    counts = [sum(map(bool, map(text_of, row.cells[1:]))) for row in rows]  # pandas leaves the first heading blank
    usual = median_high(counts[len(rows) // 2 :])
    full = next(at for at, count in enumerate(counts) if count >= usual)
    known = [heading_count(row, layout.known_headings) for row in rows]
    for at in range(len(rows)):
        follows_gap = at == 0 or rows[at].number > rows[at - 1].number + 1
        if known[at] > (0 if at == full or (follows_gap and counts[at]) else 1):
            return at
    return 0 if known[0] else full


def _are_values(headings: list[str]) -> bool:
    """Tell numbers from headings. Consecutive integers are headings, since pandas names columns so."""
    counted = ([str(number) for number in range(start, start + len(headings))] for start in range(3))
    return headings not in counted and all(map(_NUMBER.fullmatch, headings))


def _lacks_index_heading(headings: list[str], rows: Sequence[Row]) -> bool:
    """Detect R's row numbers, which have no heading. A trailing delimiter adds a cell too, but an empty one."""
    numbered = all(row.cells[0] == str(at) and len(row.cells) == len(headings) + 1 for at, row in enumerate(rows, 1))
    return numbered and any(text_of(row.cells[-1]) for row in rows)
