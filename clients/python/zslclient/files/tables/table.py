"""A table whose columns are found by their headings."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.formats.delimited import open_grid
from zslclient.files.formats.npy import reading
from zslclient.files.names import check_name, nearest
from zslclient.files.tables.cells import Grid, Row, is_blank, text_of
from zslclient.files.tables.escaping import unguarded
from zslclient.files.tables.layout import USUAL_HEADINGS, Layout, folded

_INDEX_HEADING = re.compile(r"unnamed: \d+|__index_level_\d+__")
_SHOWN_HEADINGS = 8


@contextmanager
def open_table(path: Path, layout: Layout, sheet_name: str) -> Iterator["Table"]:
    with reading(path), open_grid(path, layout, sheet_name) as grid:
        yield Table(grid, layout)


class Table:
    def __init__(self, grid: Grid, layout: Layout) -> None:
        self.headings, self.delimiter, self.layout = grid.headings, grid.delimiter, layout
        self.roles: dict[str, str] = {}  # the heading that each role has found
        self._rows, ignored = grid.rows, set(map(folded, layout.ignored))
        self._free: dict[str, int] = {}
        layout.headings_met.update(map(folded, self.headings))
        self.index_column = next((at for at, own in enumerate(self.headings) if _is_index(at, own)), None)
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
        """The column that has this role, if any does."""
        asked = self.layout.columns.get(role)
        for heading in [folded(asked)] if asked else USUAL_HEADINGS[role]:
            if heading in self._free:
                return self.give(role, self._free[heading])
        if asked:
            raise self.missing(asked, f"check --{role}-column")
        return None

    def leave_out(self, heading: str) -> None:
        self._free.pop(heading, None)

    def give(self, role: str, column: int) -> int:
        self._free.pop(folded(self.headings[column]), None)
        self.roles[role] = self.headings[column]
        return column

    def give_back(self, role: str, column: int) -> None:
        self._free[folded(self.roles.pop(role))] = column

    def take_named(self, headings: Sequence[str]) -> list[int]:
        for heading in headings:
            if folded(heading) not in self._free:
                raise self.missing(heading, "add it, since this classifier needs it")
        return [self._free.pop(folded(heading)) for heading in headings]

    def missing(self, heading: str, cure: str) -> ZslError:
        shown = ", ".join(f"{own!r:.40}" for own in self.headings[:_SHOWN_HEADINGS])
        rest = "..." if len(self.headings) > _SHOWN_HEADINGS else ""
        hint = nearest(heading, [self.headings[column] for column in self.free_columns])
        return ZslError(
            f"there is no column {heading!r} among {shown}{rest}; {hint}{cure}, "
            "or set --header-row or --delimiter if those are not the headings"
        )

    def rows(self, keep_blank: int = 0) -> Iterator[Row]:
        """With a cell under each heading. Repeats of the header are left out, and blank rows past `keep_blank` rows."""
        width = max((column + 1 for column, heading in enumerate(self.headings) if heading), default=0)
        unheaded = [column for column in range(1, width) if not self.headings[column]]
        for count, row in enumerate(self._rows):
            # In a single column, "" and null are how programs write an empty cell, as against an empty line.
            is_stated = width == len(row.cells) == 1 and (self.delimiter or row.cells[0] is None)
            if is_blank(row) and not is_stated:
                yield from [Row(row.number, [None] * width)] * (count < keep_blank)
                continue
            if all(text_of(cell) == own for cell, own in zip(row.cells, self.headings, strict=False)):
                continue
            if len(row.cells) < width or any(map(text_of, row.cells[width:])):
                raise ZslError(
                    f"row {row.number} has {len(row.cells)} cells under {width} headings; give one for each heading, "
                    f"and put double quotes round any that holds {self.delimiter or ','!r}"
                )
            if self.delimiter == "\t" and any(_swallows_rows(cell, width) for cell in row.cells if "\n" in cell):
                raise ZslError(f"row {row.number} has a cell that runs into the next rows; close its double quote")
            for column in (own for own in unheaded if text_of(row.cells[own])):
                raise ZslError(f"row {row.number} has a value in column {column + 1}, which has no heading; add one")
            yield row

    def account(self, path: Path, kind: str, columns: Sequence[int]) -> str:
        """How the columns were understood, for people. `columns` hold numbers of this kind."""
        parts = [f"{role} {heading!r}" for role, heading in self.roles.items()]
        if columns:
            ends = " to ".join(repr(self.headings[own]) for own in dict.fromkeys([columns[0], columns[-1]]))
            parts.append(f"{kind} {ends}")
        if unused := sorted(set(self.free_columns) - set(columns)):
            parts.append(f"{len(unused)} unused, from {self.headings[unused[0]]!r}")
        return f"Columns of {path.name}: {'; '.join(parts)}."

    def place(self, row: Row, column: int) -> str:
        return f"row {row.number}, column {self.headings[column] or column + 1!r:.80}"

    def name(self, row: Row, column: int | None) -> str:
        """A cell that holds a class's name or an id, or is empty."""
        if column is None or not (text := unguarded(text_of(row.cells[column]))):
            return ""
        check_name(text, self.place(row, column))
        return text


def _is_index(column: int, heading: str) -> bool:
    return bool(_INDEX_HEADING.fullmatch(heading.lower())) or (column == 0 and not heading)


def _swallows_rows(cell: str, width: int) -> bool:
    """Most programs write TSV without quoting, so a text that starts with a quote mark seems to open a cell."""
    return any(line.count("\t") == width - 1 and not line.startswith("\t") for line in cell.split("\n")[1:])
