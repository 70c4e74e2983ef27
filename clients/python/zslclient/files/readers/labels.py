"""A table of sample ids and their classes, as a person or a spreadsheet saved it."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.files.formats import has_typed_cells, open_grid
from zslclient.files.formats.delimited import ENCODING_ADVICE, delimited_rows, find_delimiter
from zslclient.files.tables.cells import Grid, text_of
from zslclient.files.tables.escaping import unescaped
from zslclient.files.tables.layout import Layout

HEADINGS = ("id", "label")
_CURRENT_LABEL = "current_label"
_UNDECODED = re.compile("[\udc80-\udcff]")
_DELIMITERS = ",;\t|"
_LAST_HEADER_ROW = 20


@dataclass(frozen=True)
class LabelRow:
    number: int  # from 1, as a spreadsheet shows it
    id: str
    label: str
    was_labelled: bool = False  # whether the sheet showed a label for it, which the answer then confirms or mends


def read_labels(path: Path, sheet: str | None = None) -> tuple[list[LabelRow], int]:
    """Return the first labelled row for each id, and the number of rows left blank."""
    with reading(path, ENCODING_ADVICE):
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
        for row in _under_headings(_lenient_csv(path)):
            if _UNDECODED.search(row.id + row.label):
                raise ZslError(f"row {row.number} has an id or a label that is not UTF-8; {ENCODING_ADVICE}")
            yield row


def _under_headings(grid: Grid) -> Iterator[LabelRow]:
    header, delimiter = _headings(grid.headings), grid.delimiter
    if not set(HEADINGS) <= set(header):
        raise ZslError("no row has the headings `id` and `label`; put them in row 1, and save the file as CSV or .xlsx")
    if any(header.count(heading) > 1 for heading in HEADINGS):
        raise ZslError("the heading `id` or `label` is there twice; keep one of each")
    columns = [header.index(heading) for heading in HEADINGS]
    for row in grid.rows:
        number, cells = row.number, list(map(text_of, row.cells))
        # Both faults would otherwise lose answers, or cut one short, in silence.
        if delimiter and any(delimiter in cell.partition("\n")[2] for cell in cells):
            raise ZslError(f"row {number} has a cell that runs into the next rows; close its double quote")
        if any(cells[len(header) :]):
            advice = f"put double quotes round a name that holds {delimiter!r}, or add a heading"
            raise ZslError(f"row {number} has more cells than there are headings; {advice}")
        if any(cells) and _headings(cells) != header:
            sample_id, label = (unescaped(grid.text(row, at)) if at < len(cells) else "" for at in columns)
            yield LabelRow(number, sample_id, label, bool(dict(zip(header, cells, strict=False)).get(_CURRENT_LABEL)))


def _lenient_csv(path: Path) -> Grid:
    """Unlike a table of samples, this may have any suffix, and spaces after a closing quote.

    Only ids and labels must be UTF-8, so a text that a spreadsheet saved in another encoding does no harm.
    """
    lines = io.StringIO(path.read_text("utf-8-sig", "surrogateescape")).readlines()
    delimiter = find_delimiter(lines, set(HEADINGS), _DELIMITERS, _LAST_HEADER_ROW)
    rows = delimited_rows(lines, delimiter, strict=False)
    headers = (_headings(row.cells) for row in islice(rows, _LAST_HEADER_ROW))
    header = next((header for header in headers if set(HEADINGS) <= set(header)), [])
    if not header and any(map(_UNDECODED.search, lines)):
        raise ZslError(f"this is not UTF-8 text; {ENCODING_ADVICE}")
    return Grid(header, rows, delimiter)


def _headings(cells: Sequence[str]) -> list[str]:
    return [cell.strip().casefold().replace(" ", "_") for cell in cells]
