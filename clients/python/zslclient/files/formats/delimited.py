"""CSV, TSV and other text whose cells are separated by one character."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, filterfalse, islice

from zslclient.errors import ZslError
from zslclient.files.tables.cells import Grid, Row, is_blank
from zslclient.files.tables.headers import FIRST_ROWS, heading_count, split_off_header
from zslclient.files.tables.layout import Layout

ENCODING_ADVICE = 'save it as "CSV UTF-8", or as .xlsx'
_DELIMITERS = "\t;|,"  # the comma is last, since it also occurs in numbers and in prose
_SCANNED_LINES = 400


def read_delimited(lines: Iterator[str], layout: Layout) -> Grid:
    first = list(islice(lines, _SCANNED_LINES))
    delimiter = layout.delimiter or find_delimiter(first, layout.known_headings)
    return split_off_header(delimited_rows(chain(first, lines), delimiter), layout, delimiter)


def find_delimiter(
    lines: Sequence[str], headings: set[str], candidates: str = _DELIMITERS, last_row: int = _SCANNED_LINES
) -> str:
    """Return the first candidate that shows the most of these headings in one row, up to `last_row`.

    `csv.Sniffer` counts cells instead, and so takes the comma in `0,5;0,2` for the delimiter.
    """

    def score(delimiter: str) -> tuple[int, bool, bool]:
        rows: list[Row] = []
        with suppress(ZslError):  # the wrong delimiter may break a quoted cell, and so may the end of these lines
            first_rows = islice(delimited_rows(lines, delimiter, strict=False), last_row)
            rows.extend(islice(filterfalse(is_blank, first_rows), FIRST_ROWS))
        known, width = max(((heading_count(row, headings), len(row.cells)) for row in rows), default=(0, 0))
        splits = width > 1 if known else 2 * sum(len(row.cells) > 1 for row in rows) > len(rows)
        return known, splits, not splits and delimiter == ","

    return max(candidates, key=score)


def delimited_rows(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[Row]:
    number, last_line = 0, ""
    remembering = (last_line := line for line in lines)
    reader = csv.reader(remembering, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            yield Row(number, cells if last_line.strip(" \r\n") else [])  # a line of spaces has no cell
    except csv.Error as error:
        raise ZslError(
            f"row {number + 1} cannot be read ({error}); close its double quote, and double any that is inside a cell"
        ) from None
