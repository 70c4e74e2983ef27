"""Cells and rows. A cell is text, a number, a boolean, a date, a list of numbers, or None."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

Cell = Any


class Row(NamedTuple):
    number: int  # from 1, as a spreadsheet or an editor shows it
    cells: Sequence[Cell]


class Grid(NamedTuple):
    """A file's headings, and the rows under them."""

    headings: list[str]
    rows: Iterator[Row]
    delimiter: str = ""


def text_of(cell: Cell) -> str:
    """Return a cell as text. A spreadsheet holds the name 7 as 7.0, and pandas holds a missing one as NaN."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else str(cell).strip()


def is_blank(row: Row) -> bool:
    return not any(map(text_of, row.cells))
