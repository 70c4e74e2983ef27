"""One module for each format of file. A new format of table also needs its suffixes, and a branch, below."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.files.formats.delimited import ENCODING_ADVICE, read_delimited
from zslclient.files.formats.json_lines import read_json_lines
from zslclient.files.formats.parquet import read_parquet
from zslclient.files.formats.spreadsheet import sheet_rows
from zslclient.files.tables.cells import Grid
from zslclient.files.tables.headers import split_off_header
from zslclient.files.tables.layout import Layout
from zslclient.files.tables.table import Table

_DELIMITED, _JSON_LINES = (".csv", ".tsv", ".tab", ".txt"), (".jsonl", ".ndjson")
_PARQUET, _SPREADSHEET = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _DELIMITED or has_typed_cells(path)


def has_typed_cells(path: Path) -> bool:
    return path.suffix.lower() in (*_JSON_LINES, *_PARQUET, *_SPREADSHEET)


@contextmanager
def open_table(path: Path, layout: Layout, sheet_name: str) -> Iterator[Table]:
    with reading(path, ENCODING_ADVICE), open_grid(path, layout, sheet_name) as grid:
        yield Table(grid, layout)


@contextmanager
def open_grid(path: Path, layout: Layout, sheet_name: str) -> Iterator[Grid]:
    """Open a table of any format. In a workbook of several sheets, the default is the one called `sheet_name`."""
    suffix = path.suffix.lower()
    path.stat()  # so that a wrong path is not reported as damage
    if suffix in _PARQUET:
        yield read_parquet(path)
    elif suffix in _SPREADSHEET:
        yield split_off_header(sheet_rows(path, layout.sheet, sheet_name), layout)
    elif suffix in (*_DELIMITED, *_JSON_LINES, "") or path.is_fifo():
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = chain([first := file.readline()], file)
            is_json = suffix in _JSON_LINES or (not suffix and first.startswith("{"))  # a pipe has no suffix
            yield read_json_lines(lines) if is_json else read_delimited(lines, layout)
    else:
        raise ZslError("this is not a kind of table that can be read; give .csv, .tsv, .xlsx, .parquet or .jsonl")
