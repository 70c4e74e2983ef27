"""Excel and OpenDocument workbooks, which are read whole."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.errors import parsing
from zslclient.files.tables.cells import Row
from zslclient.files.tables.layout import folded


def sheet_rows(path: Path, asked: str | None, usual: str) -> Iterator[Row]:
    from python_calamine import CalamineWorkbook

    with parsing("this is not a whole spreadsheet; save it again as .xlsx"), CalamineWorkbook.from_path(path) as book:
        names = [name for name in book.sheet_names if folded(name) == folded(asked or usual)]
        if not (names or asked):
            names = [name for name in book.sheet_names if book.get_sheet_by_name(name).height] or book.sheet_names[:1]
        if len(names) != 1:
            raise ZslError(f"its sheets are {book.sheet_names}; name one of them with --sheet")
        cells = book.get_sheet_by_name(names[0]).to_python(skip_empty_area=False)
    return map(Row, count(1), cells)
