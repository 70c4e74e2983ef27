"""Classifications as CSV, JSON Lines or Parquet: a row for each sample, in the order of the input."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from zslclient.files.tables.escaping import guarded_where_needed
from zslclient.results import Classification

_BLOCK_VALUES = 1 << 18

_Columns = dict[str, list[Any]]


def write_results(file: BinaryIO, form: str, result: Classification, ids: Sequence[str], rejecting: bool) -> None:
    """Rows with no ids of their own are numbered from 0."""
    {"csv": _write_csv, "jsonl": _write_json_lines, "parquet": _write_parquet}[form](
        file, _blocks(result, ids, rejecting)
    )


def _blocks(result: Classification, ids: Sequence[str], rejecting: bool) -> Iterator[_Columns]:
    count, top_k = result.labels.shape
    step = max(_BLOCK_VALUES // top_k, 1)
    for start in range(0, max(count, 1), step):
        own = slice(start, start + step)
        columns: _Columns = {"id": list((ids or range(count))[own])}
        for rank in range(top_k):
            suffix = f"_{rank + 1}" if rank else ""
            columns[f"label{suffix}"] = result.labels[own, rank].tolist()
            # By way of text, so that 0.9 is not written as 0.8999999761581421.
            columns[f"probability{suffix}"] = result.probabilities[own, rank].astype(str).astype(float).tolist()
        if rejecting:
            columns["rejected"] = result.rejected[own].tolist()
        yield columns | {"version": [result.version] * len(columns["id"])}


def _write_csv(file: BinaryIO, blocks: Iterator[_Columns]) -> None:
    for index, columns in enumerate(blocks):
        text = io.StringIO()
        # Quoted, since some spreadsheets split at semicolons too, which could start a formula in the middle of a name.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        if index == 0:
            text.write(",".join(columns) + "\n")
        for row in zip(*columns.values(), strict=True):
            writer.writerow(guarded_where_needed(cell) if isinstance(cell, str) else cell for cell in row)
        file.write(text.getvalue().encode())


def _write_json_lines(file: BinaryIO, blocks: Iterator[_Columns]) -> None:
    for columns in blocks:
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        file.write("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode())


def _write_parquet(file: BinaryIO, blocks: Iterator[_Columns]) -> None:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    first = pyarrow.table(next(blocks))
    with ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for columns in blocks:
            writer.write_table(pyarrow.table(columns))
