"""Cells and rows. A cell is text, bytes, a number, a boolean, a date, a list, an object, or None."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from zslapi.limits import LONGEST_TEXT
from zslclient.errors import ZslError

Cell = Any


class Row(NamedTuple):
    number: int  # from 1, as a spreadsheet or an editor shows it
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Grid:
    """A file's headings, and the rows under them."""

    headings: list[str]
    rows: Iterator[Row]
    delimiter: str = ""
    header_row: int | None = None  # None where the headings are keys, as in JSON Lines and Parquet
    names_by_code: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # by column, where numbers mean names

    def place(self, row: Row, column: int) -> str:
        return f"row {row.number}, column {self.headings[column] or column + 1!r:.80}"

    def text(self, row: Row, column: int) -> str:
        """Read a cell that holds one name or text, or is empty. A list of one value is that value."""
        try:
            return _single_text(row.cells[column], self.names_by_code.get(column))
        except ZslError as error:
            raise ZslError(f"{self.place(row, column)} {error}") from None


def _single_text(cell: Cell, names_by_code: Mapping[str, str] | None) -> str:
    if isinstance(cell, list):
        if len(cell) > 1:
            shown = [(names_by_code or {}).get(text_of(value), value) for value in cell]
            raise ZslError(f"is a list of {len(cell)} values, {shown!r:.80}; give one name or text")
        cell = cell[0] if cell else None
    if isinstance(cell, list | tuple | dict):
        raise ZslError(f"is a nested value, {cell!r:.80}; give one name or text")
    if isinstance(cell, bytes):  # some writers of Parquet do not mark their strings as text
        try:
            cell = cell.decode()
        except UnicodeDecodeError:
            raise ZslError("holds bytes that are not UTF-8; give text") from None
    text = text_of(cell)
    if names_by_code and text and not isinstance(cell, str):
        if text not in names_by_code:
            raise ZslError(f"is {text}, for which the file's metadata has no name; give a number that has one, or -1")
        return names_by_code[text]
    return checked_length(text)


def checked_length(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise ZslError(f"has {len(text):,} characters; shorten it to at most {LONGEST_TEXT:,}")
    return text


def text_of(cell: Cell) -> str:
    """Return a cell as text. A spreadsheet holds the name 7 as 7.0, and pandas holds a missing one as NaN."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else str(cell).strip()


def is_blank(row: Row) -> bool:
    return not any(map(text_of, row.cells))
