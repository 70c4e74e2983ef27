"""A table whose columns are found by their headings."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.names import check_name, did_you_mean
from zslclient.files.tables.cells import Grid, Row, is_blank, text_of
from zslclient.files.tables.escaping import unescaped
from zslclient.files.tables.layout import USUAL_HEADINGS, Layout, folded

_INDEX_HEADING = re.compile(r"unnamed: \d+|__index_level_\d+__")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST_OF_NAMES = re.compile(rf"\[\s*(?:(?:{_QUOTED}),?\s*)*+\]")  # NumPy prints no commas
_SHOWN_HEADINGS = 8


class Table:
    def __init__(self, grid: Grid, layout: Layout) -> None:
        self.headings, self.delimiter, self.layout = grid.headings, grid.delimiter, layout
        self.header_row, self.place, self.text = grid.header_row, grid.place, grid.text
        self.roles: dict[str, str] = {}  # the heading of each role's column
        self._rows, ignored = grid.rows, set(map(folded, layout.ignored))
        self._free: dict[str, int] = {}  # the columns that have no role yet, by folded heading
        layout.headings_met.update(map(folded, self.headings))
        self.index_column = next((at for at, heading in enumerate(self.headings) if _is_index(at, heading)), None)
        for column, heading in enumerate(self.headings):
            if not heading or _is_index(column, heading) or folded(heading) in ignored:
                continue
            if (first := self._free.setdefault(folded(heading), column)) != column:
                raise ZslError(
                    f"columns {first + 1} and {column + 1} are both headed {heading!r:.80}; rename one, "
                    "or add a row of headings if there is none"
                )

    @property
    def free_columns(self) -> list[int]:
        return sorted(self._free.values())

    def take(self, role: str) -> int | None:
        """Find the column that has this role, if any does, and remove it from the free columns."""
        asked = self.layout.columns.get(role)
        for heading in [folded(asked)] if asked else USUAL_HEADINGS[role]:
            if heading in self._free:
                return self.assign(role, self._free[heading])
        if asked:
            raise self.missing(asked, f"check --{role}-column")
        return None

    def leave_out(self, heading: str) -> None:
        self._free.pop(heading, None)

    def assign(self, role: str, column: int) -> int:
        self._free.pop(folded(self.headings[column]), None)
        self.roles[role] = self.headings[column]
        return column

    def unassign(self, role: str, column: int) -> None:
        self._free[folded(self.roles.pop(role))] = column

    def take_named(self, headings: Sequence[str]) -> list[int]:
        for heading in headings:
            if folded(heading) not in self._free:
                raise self.missing(heading, "add it, since this classifier needs it")
        return [self._free.pop(folded(heading)) for heading in headings]

    def missing(self, heading: str, advice: str) -> ZslError:
        shown = ", ".join(f"{heading!r:.40}" for heading in self.headings[:_SHOWN_HEADINGS])
        rest = "..." if len(self.headings) > _SHOWN_HEADINGS else ""
        hint = did_you_mean(heading, [self.headings[column] for column in self.free_columns])
        return ZslError(
            f"there is no column {heading!r} among {shown}{rest}; {hint}{advice}, "
            "or set --header-row or --delimiter if those are not the headings"
        )

    def rows(self, keep_blank: int = 0) -> Iterator[Row]:
        """Yield rows with a cell under each heading. Skip repeats of the header, and blank rows after `keep_blank`."""
        width = max((column + 1 for column, heading in enumerate(self.headings) if heading), default=0)
        unheaded = [column for column in range(1, width) if not self.headings[column]]
        for count, row in enumerate(self._rows):
            # In a table of one column, "" or null is an empty cell, and not an empty line.
            is_empty_cell = width == len(row.cells) == 1 and (self.delimiter or row.cells[0] is None)
            if is_blank(row) and not is_empty_cell:
                yield from [Row(row.number, [None] * width)] * (count < keep_blank)
                continue
            if all(text_of(cell) == heading for cell, heading in zip(row.cells, self.headings, strict=False)):
                continue
            if len(row.cells) < width or any(map(text_of, row.cells[width:])):
                raise ZslError(
                    f"row {row.number} has {len(row.cells)} cells under {width} headings; give one for each heading, "
                    f"and put double quotes round any that holds {self.delimiter or ','!r}"
                )
            if self.delimiter == "\t" and any(_holds_rows(cell, width) for cell in row.cells if "\n" in cell):
                raise ZslError(f"row {row.number} has a cell that runs into the next rows; close its double quote")
            for column in (column for column in unheaded if text_of(row.cells[column])):
                raise ZslError(f"row {row.number} has a value in column {column + 1}, which has no heading; add one")
            yield row

    def describe_columns(self, path: Path, kind: str, columns: Sequence[int]) -> str:
        """Tell the user how the columns were understood. `columns` hold numbers of this `kind`."""
        parts = [f"{role} {heading!r}" for role, heading in self.roles.items()]
        if columns:
            ends = " to ".join(repr(self.headings[column]) for column in dict.fromkeys([columns[0], columns[-1]]))
            parts.append(f"{kind} {ends}")
        if unused := sorted(set(self.free_columns) - set(columns)):
            parts.append(f"{len(unused)} unused, from {self.headings[unused[0]]!r}")
        return f"Columns of {path.name}: {'; '.join(parts)}."

    def name(self, row: Row, column: int) -> str:
        """Read a cell that holds a class's name or an id, or is empty."""
        if text := unescaped(self.text(row, column)):
            check_name(text, self.place(row, column))
        return text

    def texts(self, row: Row, column: int) -> list[str]:
        """Read a cell that holds a text, or a list of them. Empty ones are left out."""
        values = cell if isinstance(cell := row.cells[column], list) else [cell]
        return [text for value in values if (text := self.text(Row(row.number, [*row.cells[:column], value]), column))]

    def label(self, row: Row, column: int) -> str:
        """Read a name, which may be in a list that was saved as text, as pandas saves `['owl']` in a CSV file."""
        if isinstance(cell := row.cells[column], str) and _LIST_OF_NAMES.fullmatch(cell.strip()):
            with suppress(SyntaxError, ValueError):
                names = list(map(ast.literal_eval, re.findall(_QUOTED, cell)))
                row = Row(row.number, [*row.cells[:column], names])
        return self.name(row, column)


def _is_index(column: int, heading: str) -> bool:
    return bool(_INDEX_HEADING.fullmatch(heading.lower())) or (column == 0 and not heading)


def _holds_rows(cell: str, width: int) -> bool:
    """Detect rows that were read into one cell, as happens when a text in unquoted TSV starts with a quote mark."""
    return any(line.count("\t") == width - 1 and not line.startswith("\t") for line in cell.split("\n")[1:])
