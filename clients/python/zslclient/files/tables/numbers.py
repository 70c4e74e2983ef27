"""Turns a table's cells into numbers, whichever decimal mark they are written with."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import LARGEST_VALUE, WIDEST_ROW
from zslclient.errors import ZslError
from zslclient.files.tables.cells import Cell, Row, text_of
from zslclient.files.tables.table import Table

_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}


def total_warnings(vectors: NDArray[np.floating], last_row: int) -> list[str]:
    """Warn if the last row sums the others. It is not refused, since real attributes can add up in that way."""
    if len(vectors) < 4 or not vectors[-1].any() or not np.allclose(vectors[:-1].sum(0), vectors[-1], 1e-4, 0):
        return []
    return [f"Warning: row {last_row} is the sum of the rows above it; delete it if it is a total."]


class VectorReader:
    """Reads one vector from each row: a number from each of some columns, or a list of numbers from one."""

    def __init__(self, table: Table, columns: Sequence[int], other_role: str = "") -> None:
        """If a column holds words, the error suggests giving it `other_role`."""
        if len(columns) > WIDEST_ROW:
            raise ZslError(f"there are {len(columns)} columns of numbers; give at most {WIDEST_ROW}, and a row an item")
        self._table, self._columns = table, columns
        self._other_advice = f"name it with --{other_role}-column, " if other_role else ""
        self._mark = table.layout.decimal  # the decimal mark, once it is known
        self._ambiguous: dict[str, str] = {}  # for each mark, the first cell in which it may separate thousands
        self._width: int | None = None
        self.in_lists = False

    @property
    def names(self) -> list[str]:
        return [] if self.in_lists else [self._table.headings[column] for column in self._columns]

    def read(self, row: Row) -> NDArray[np.float64]:
        cells = [row.cells[column] for column in self._columns]
        if len(cells) == 1 and _is_list(cells[0]):
            vector = self._list(row, cells[0])
        elif (quick := self._plain_floats(cells)) is not None and (np.abs(quick) <= LARGEST_VALUE).all():
            vector = quick
        else:
            vector = np.array([self._number(row, column) for column in self._columns])
        if len(vector) != (self._width or len(vector)):
            place = self._table.place(row, self._columns[0])
            raise ZslError(f"{place} has {len(vector)} values, but the first row has {self._width}; make them alike")
        self._width = len(vector)
        return vector

    def finish(self) -> None:
        """Refuse a number such as `1,234` if no other cell in the file has shown what its mark means."""
        for mark, cell in self._ambiguous.items():
            if mark != self._mark and (self._mark or mark == "," or self._table.delimiter == ";"):
                raise ZslError(f"{cell}, which may be a fraction or thousands; give --decimal , or --decimal .")

    def _plain_floats(self, cells: list[Cell]) -> NDArray[np.float64] | None:
        with suppress(ValueError, TypeError, OverflowError):
            if self._mark == "." or not any(isinstance(cell, str) for cell in cells):
                return np.array(list(map(float, cells)))
            if self._mark == "," and "." not in "".join(cells):
                return np.array([float(cell.replace(",", ".")) for cell in cells])
            if "." not in "".join(cells):
                return np.array(list(map(float, cells)))
        return None

    def _number(self, row: Row, column: int) -> float:
        cell, value = row.cells[column], math.nan
        with suppress(ValueError, TypeError, OverflowError):
            value = self._parsed(cell.strip(), row, column) if isinstance(cell, str) else float(cell)
        if _is_list(cell):
            place = self._table.place(row, column)
            raise ZslError(f"{place} is a list, so it must be the only one; leave the others out with --ignore-column")
        if not abs(value) <= LARGEST_VALUE:
            shown = f"{text_of(cell)!r:.60}" if text_of(cell) else "empty"
            raise ZslError(
                f"{self._table.place(row, column)} is {shown}; give a plain number within ±{LARGEST_VALUE:g}, "
                f"{self._other_advice}or leave the column out with --ignore-column"
            )
        return value

    def _parsed(self, text: str, row: Row, column: int) -> float:
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        text = text.replace("\N{MINUS SIGN}", "-")
        if stated := self._table.layout.decimal:
            whole, _, fraction = text.partition(stated)
            if _GROUPED[other := _OTHER_MARK[stated]].fullmatch(whole):
                return float(f"{whole.replace(other, '')}.{fraction}")
        mark = "," if "," in text else "." if "." in text else ""
        if mark and (mark != self._mark or _OTHER_MARK[mark] in text):
            self._note_mark(mark, text, f"{self._table.place(row, column)} is {text!r:.60}")
        return float(text.replace(",", "."))

    def _note_mark(self, mark: str, text: str, found: str) -> None:
        if not re.fullmatch(r"[-+\d.,eE]+", text):
            return
        if _GROUPED[mark].fullmatch(text) and text.count(mark) == 1:
            self._ambiguous.setdefault(mark, found)
        elif text.count(",") + text.count(".") > 1:
            raise ZslError(f"{found}; take out the marks between thousands, or give --decimal , or --decimal .")
        elif self._mark:
            raise ZslError(f"{found}, but the decimal mark is a {_MARK_NAMES[self._mark]}; use one mark throughout")
        else:
            self._mark = mark

    def _list(self, row: Row, cell: Cell) -> NDArray[np.float64]:
        self.in_lists = True
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            if isinstance(cell, str):  # NumPy prints an array without commas
                cell = json.loads(cell) if "," in cell or not cell.strip().endswith("]") else cell.strip()[1:-1].split()
            vector = np.array(cell, np.float64)
            if vector.ndim == 1 and 0 < len(vector) <= WIDEST_ROW and (np.abs(vector) <= LARGEST_VALUE).all():
                return vector
        raise ZslError(
            f"{self._table.place(row, self._columns[0])} is not a list of 1 to {WIDEST_ROW} finite numbers; "
            "write it as [0.1, 0.9]"
        )


def _is_list(cell: Cell) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and cell.lstrip().startswith("["))
