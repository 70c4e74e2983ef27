"""CSV, TSV and other text whose cells are separated by one character."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, filterfalse, islice

from zslclient.errors import ZslError
from zslclient.files.tables.cells import Grid, Row, is_blank
from zslclient.files.tables.headers import FIRST_ROWS, heading_count, split_off_header
from zslclient.files.tables.layout import Layout

ENCODING_ADVICE = 'save it as "CSV UTF-8", or as .xlsx'
_DELIMITERS = "\t;|,"  # the comma is last, since it also occurs in numbers and in prose
_SCANNED_LINES = 400
_LONGEST_CELL = 10_000_000  # far above the longest text, since a column may go unused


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
    # The limit is the whole process's, so it is only ever raised. It bounds what an unclosed quote can swallow.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    last_line = ""
    remembering = (last_line := line for line in lines)
    reader = csv.reader(remembering, delimiter=delimiter, skipinitialspace=True, strict=strict)
    for number in count(1):
        first_line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            is_one_line = reader.line_num == first_line
            if "field limit" in str(error):
                advice = "shorten it" if is_one_line else "close its double quote, or shorten it"
                raise ZslError(f"row {number} has a cell of over {_LONGEST_CELL:,} characters; {advice}") from None
            if not (is_one_line and (cells := _cells_with_quotations(last_line, delimiter))):
                raise ZslError(
                    f"row {number} has a cell that opens with a double quote and does not end with one; "
                    "close its double quote, and double any that is inside a cell"
                ) from None
        yield Row(number, cells if last_line.strip(" \r\n") else [])  # a line of spaces has no cell


def _cells_with_quotations(line: str, delimiter: str) -> list[str]:
    """Split a line with a cell such as `"Urgent" call me`, which the csv module refuses, or strips of its quotes.

    Quote marks are text unless they enclose the whole cell. Return nothing if a cell's opening one is not closed.
    """
    end = re.escape(delimiter)
    cells = []
    for match in re.finditer(rf' *+"((?:[^"]|"")*+)" *{end}|([^{end}]*+){end}', line.rstrip("\r\n") + delimiter):
        quoted, plain = match.groups()
        if quoted is None and plain.lstrip().startswith('"') and plain.count('"') == 1:
            return []
        cells.append(plain if quoted is None else quoted.replace('""', '"'))
    return cells
