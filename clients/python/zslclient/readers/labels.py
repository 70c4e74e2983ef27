"""A table of sample ids and their classes, as a person or a spreadsheet saved it."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from zslclient.cells import unguarded
from zslclient.errors import ZslError
from zslclient.readers.files import reading

HEADINGS = ("id", "label")
_DELIMITERS = ",;\t|"
_LATEST_HEADER_ROW = 20

Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class LabelRow:
    number: int  # from 1, as a spreadsheet shows it
    id: str
    label: str


def read_labels(path: Path) -> tuple[list[LabelRow], int]:
    """The first answer for each id, and the number of rows left blank."""
    with reading(path):
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise ZslError('this is not UTF-8 text; save it as "CSV UTF-8"') from None
        answers: dict[str, LabelRow] = {}
        blank = 0
        for row in _label_rows(text):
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


def _label_rows(text: str) -> Iterator[LabelRow]:
    delimiter, header, rows = _after_header(text)
    columns = [header.index(heading) for heading in HEADINGS]
    for number, cells in rows:
        # Both faults would otherwise lose answers, or cut one short, without a word.
        if any(delimiter in cell.partition("\n")[2] for cell in cells):
            raise ZslError(f"row {number} has a cell that runs into the next rows; close its double quote")
        if any(cells[len(header) :]):
            raise ZslError(
                f"row {number} has more cells than there are headings; "
                f"put double quotes round a name that holds {delimiter!r}, or add a heading"
            )
        if any(cells) and _headings(cells) != header:
            yield LabelRow(number, *(unguarded(cells[column]) if column < len(cells) else "" for column in columns))


def _after_header(text: str) -> tuple[str, list[str], Rows]:
    """The delimiter is the one that makes a row of headings, which may lie under a title."""
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter)
        for number, cells in rows:
            header = _headings(cells)
            if set(HEADINGS) <= set(header):
                if any(header.count(heading) > 1 for heading in HEADINGS):
                    raise ZslError(f"row {number} has the heading `id` or `label` twice; keep one of each")
                return delimiter, header, rows
            if number == _LATEST_HEADER_ROW:
                break
    raise ZslError('no row has the headings `id` and `label`; put them in row 1, and save the file as "CSV UTF-8"')


def _headings(cells: Sequence[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _rows(text: str, delimiter: str) -> Rows:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ZslError(f"row {number + 1} cannot be read ({error}); close its double quote") from None
