"""A table of sample ids and their classes, as a person or a spreadsheet saved it."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.formats.delimited import NOT_UTF_8, delimited_rows, has_typed_cells, open_grid
from zslclient.files.formats.npy import reading
from zslclient.files.tables.cells import Grid, text_of
from zslclient.files.tables.escaping import unguarded
from zslclient.files.tables.layout import Layout

HEADINGS = ("id", "label")
_DELIMITERS = ",;\t|"
_LATEST_HEADER_ROW = 20
_NO_HEADINGS = "no row has the headings `id` and `label`; put them in row 1, and save the file as CSV or .xlsx"


@dataclass(frozen=True)
class LabelRow:
    number: int  # from 1, as a spreadsheet shows it
    id: str
    label: str


def read_labels(path: Path, sheet: str | None = None) -> tuple[list[LabelRow], int]:
    """The first answer for each id, and the number of rows left blank."""
    with reading(path):
        answers: dict[str, LabelRow] = {}
        blank = 0
        for row in _label_rows(path, sheet):
            if not row.label:
                blank += 1
            elif not row.id:
                raise ZslError(f"row {row.number} has the label {row.label!r} but no id; put its id back")
            elif (first := answers.setdefault(row.id, row)).label != row.label:
                raise ZslError(
                    f"row {row.number} labels {row.id!r} as {row.label!r}, "
                    f"but row {first.number} as {first.label!r}; keep one of them"
                )
        if not answers:
            raise ZslError("no row has an answer; write class names in the column `label`, and save the file")
        return list(answers.values()), blank


def _label_rows(path: Path, sheet: str | None) -> Iterator[LabelRow]:
    if has_typed_cells(path):
        with open_grid(path, Layout(sheet=sheet), "labels") as grid:
            yield from _under_headings(grid)
    else:
        yield from _under_headings(_loose_csv(path))


def _under_headings(grid: Grid) -> Iterator[LabelRow]:
    header, delimiter = _headings(grid.headings), grid.delimiter
    if not set(HEADINGS) <= set(header):
        raise ZslError(_NO_HEADINGS)
    if any(header.count(heading) > 1 for heading in HEADINGS):
        raise ZslError("the heading `id` or `label` is there twice; keep one of each")
    columns = [header.index(heading) for heading in HEADINGS]
    for row in grid.rows:
        number, cells = row.number, list(map(text_of, row.cells))
        # Both faults would otherwise lose answers, or cut one short, without a word.
        if delimiter and any(delimiter in cell.partition("\n")[2] for cell in cells):
            raise ZslError(f"row {number} has a cell that runs into the next rows; close its double quote")
        if any(cells[len(header) :]):
            raise ZslError(
                f"row {number} has more cells than there are headings; "
                f"put double quotes round a name that holds {delimiter!r}, or add a heading"
            )
        if any(cells) and _headings(cells) != header:
            yield LabelRow(number, *(unguarded(cells[column]) if column < len(cells) else "" for column in columns))


def _loose_csv(path: Path) -> Grid:
    """Looser than a table of samples: any file name will do, and so will spaces after a closing quote."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ZslError(NOT_UTF_8) from None
    for delimiter in _DELIMITERS:
        rows = delimited_rows(io.StringIO(text), delimiter, strict=False)
        for row in islice(rows, _LATEST_HEADER_ROW):
            if set(HEADINGS) <= set(header := _headings(row.cells)):
                return Grid(header, rows, delimiter)
    raise ZslError(_NO_HEADINGS)


def _headings(cells: Sequence[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]
