"""Opens each format of table. All but a spreadsheet are read a piece at a time."""

import csv
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any

from zslclient.errors import ZslError
from zslclient.files.formats.npy import parsing
from zslclient.files.tables.cells import Grid, Row, is_blank
from zslclient.files.tables.headers import FIRST_ROWS, known_heading_count, split_off_header
from zslclient.files.tables.layout import Layout, folded

NOT_UTF_8 = 'this is not UTF-8 text; save it as "CSV UTF-8", or as .xlsx'
_DELIMITED, _JSON_LINES = (".csv", ".tsv", ".tab", ".txt"), (".jsonl", ".ndjson")
_PARQUET, _SPREADSHEET = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITERS = "\t;|,"  # the comma last, since it also stands in numbers and in prose
_FIRST_LINES = 400
_KEYED_OBJECTS = 200
_PARQUET_ROWS = 256


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _DELIMITED or has_typed_cells(path)


def has_typed_cells(path: Path) -> bool:
    return path.suffix.lower() in (*_JSON_LINES, *_PARQUET, *_SPREADSHEET)


@contextmanager
def open_grid(path: Path, layout: Layout, sheet_name: str) -> Iterator[Grid]:
    """Of a workbook's several sheets, the one called `sheet_name` is taken."""
    suffix = path.suffix.lower()
    path.stat()  # so that a wrong path is not reported as damage
    if suffix in _PARQUET:
        yield _parquet(path)
    elif suffix in _SPREADSHEET:
        yield split_off_header(_sheet_rows(path, layout.sheet, sheet_name), layout)
    elif suffix in (*_DELIMITED, *_JSON_LINES, "") or path.is_fifo():
        try:
            with path.open(encoding="utf-8-sig", newline="") as lines:
                first = lines.readline()
                is_json = suffix in _JSON_LINES or (not suffix and first.startswith("{"))  # a pipe has no ending
                yield _json_lines(chain([first], lines)) if is_json else _delimited(chain([first], lines), layout)
        except UnicodeDecodeError:
            raise ZslError(NOT_UTF_8) from None
    else:
        raise ZslError("this is not a kind of table that can be read; give .csv, .tsv, .xlsx, .parquet or .jsonl")


def _delimited(lines: Iterator[str], layout: Layout) -> Grid:
    first = list(islice(lines, _FIRST_LINES))
    delimiter = layout.delimiter or max(_DELIMITERS, key=lambda own: _fitness(first, own, layout))
    return split_off_header(delimited_rows(chain(first, lines), delimiter), layout, delimiter)


def _fitness(lines: list[str], delimiter: str, layout: Layout) -> tuple[int, bool, bool]:
    """It goes by the headings. Sniffers, which count cells, take the comma in `0,5;0,2` for the delimiter."""
    rows: list[Row] = []
    with suppress(ZslError):  # the wrong delimiter may break a quoted cell, and so may the end of these lines
        rows.extend(islice(filterfalse(is_blank, delimited_rows(lines, delimiter, strict=False)), FIRST_ROWS))
    known, width = max(((known_heading_count(row, layout), len(row.cells)) for row in rows), default=(0, 0))
    splits = width > 1 if known else 2 * sum(len(row.cells) > 1 for row in rows) > len(rows)
    return known, splits, not splits and delimiter == ","


def delimited_rows(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[Row]:
    number, last_line = 0, ""
    reader = csv.reader((last_line := own for own in lines), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            yield Row(number, cells if last_line.strip(" \r\n") else [])  # or spaces would pass for a cell
    except csv.Error as error:
        raise ZslError(
            f"row {number + 1} cannot be read ({error}); close its double quote, and double any that is inside a cell"
        ) from None


def _json_lines(lines: Iterator[str]) -> Grid:
    objects = ((number, _object(number, line)) for number, line in enumerate(lines, 1) if line.strip())
    first = list(islice(objects, _KEYED_OBJECTS))
    keys = dict.fromkeys(key for _, own in first for key in own)

    def rows() -> Iterator[Row]:
        for number, own in chain(first, objects):
            if late := own.keys() - keys.keys():
                raise ZslError(
                    f"row {number} brings a new key, {min(late)!r:.80}; put it in row 1 too, if only as null"
                )
            yield Row(number, list(map(own.get, keys)))

    if not first:
        raise ZslError("there are no rows; give a line for each item")
    return Grid([key.strip() for key in keys], rows())


def _object(number: int, line: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line), dict):
            return value
    raise ZslError(f'row {number} is not a JSON object; write each on one line, as in {{"label": "owl", "size": 0.5}}')


def _parquet(path: Path) -> Grid:
    from pyarrow.parquet import ParquetFile

    damage = "this is not a whole Parquet file; copy or write it again"
    with parsing(damage):
        file = ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)

    def cells() -> Iterator[tuple[Any, ...]]:
        with parsing(damage), file:
            for batch in file.iter_batches(_PARQUET_ROWS):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    return Grid([name.strip() for name in file.schema_arrow.names], (Row(*own) for own in enumerate(cells(), 1)))


def _sheet_rows(path: Path, asked: str | None, usual: str) -> Iterator[Row]:
    from python_calamine import CalamineWorkbook

    with parsing("this is not a whole spreadsheet; save it again as .xlsx"), CalamineWorkbook.from_path(path) as book:
        names = [name for name in book.sheet_names if folded(name) == folded(asked or usual)]
        if not (names or asked):
            names = [name for name in book.sheet_names if book.get_sheet_by_name(name).height] or book.sheet_names[:1]
        if len(names) != 1:
            raise ZslError(f"its sheets are {book.sheet_names}; name one of them with --sheet")
        cells = book.get_sheet_by_name(names[0]).to_python(skip_empty_area=False)
    return (Row(*own) for own in enumerate(cells, 1))
