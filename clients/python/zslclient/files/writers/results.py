"""Classifications as text, CSV, JSON Lines or Parquet, in the order of the input."""

import codecs
import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from zslclient.files.atomic import atomic_write
from zslclient.files.tables.escaping import escaped_where_needed
from zslclient.results import Classification

_BLOCK_VALUES = 1 << 18

_Columns = dict[str, list[Any]]


def save_results(
    path: Path, form: str, result: Classification, ids: Sequence[str], rejecting: bool, threshold: float = 0.0
) -> None:
    with atomic_write(path) as file:
        if form == "table":
            file.writelines(f"{line}\n".encode() for line in ranked_lines(result, ids, threshold))
        else:
            file.write(codecs.BOM_UTF8 if form == "csv" else b"")  # without it, Excel misreads other scripts
            write_results(file, form, result, ids, rejecting)


def ranked_lines(result: Classification, ids: Sequence[str], threshold: float = 0.0) -> Iterator[str]:
    """A rejected row below `threshold` is only unsure. The name comes last, so that columns line up in one pass."""
    width = max(len(str(len(result.labels))), len("row"), *map(len, ids))
    yield f"{'id' if ids else 'row':<{width}}  probability  class (version {result.version})"
    for index, (labels, probabilities) in enumerate(zip(result.labels, result.probabilities, strict=True)):
        row = ids[index] if ids else index
        is_unsure = result.rejected[index] and probabilities[0] < threshold
        if result.rejected[index] and not is_unsure:
            yield f"{row:<{width}}  {'-':<11}  none of these"
            continue
        for label, probability in zip(labels, probabilities, strict=True):
            yield f"{row:<{width}}  {probability:<11.4f}  {label}{' (unsure)' * bool(is_unsure)}"


def write_results(file: BinaryIO, form: str, result: Classification, ids: Sequence[str], rejecting: bool) -> None:
    """Write a row for each sample. Without ids, the rows are numbered from 0."""
    write = {"csv": _write_csv, "jsonl": _write_json_lines, "parquet": _write_parquet}[form]
    write(file, _blocks(result, ids, rejecting))


def _blocks(result: Classification, ids: Sequence[str], rejecting: bool) -> Iterator[_Columns]:
    count, top_k = result.labels.shape
    step = max(_BLOCK_VALUES // top_k, 1)
    for start in range(0, max(count, 1), step):
        block = slice(start, start + step)
        columns: _Columns = {"id": list((ids or range(count))[block])}
        for rank in range(top_k):
            suffix = f"_{rank + 1}" if rank else ""
            columns[f"label{suffix}"] = result.labels[block, rank].tolist()
            # They pass through text, so that 0.9 is not written as 0.8999999761581421.
            columns[f"probability{suffix}"] = result.probabilities[block, rank].astype(str).astype(float).tolist()
        if rejecting:
            columns["rejected"] = result.rejected[block].tolist()
        yield columns | {"version": [result.version] * len(columns["id"])}


def _write_csv(file: BinaryIO, blocks: Iterator[_Columns]) -> None:
    for index, columns in enumerate(blocks):
        text = io.StringIO()
        # Text is quoted, since a spreadsheet that also splits at semicolons could find a formula inside a name.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        if index == 0:
            text.write(",".join(columns) + "\n")
        for row in zip(*columns.values(), strict=True):
            writer.writerow(escaped_where_needed(cell) if isinstance(cell, str) else cell for cell in row)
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
