"""Parquet, read a batch of rows at a time."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from zslclient.files.errors import parsing
from zslclient.files.tables.cells import Grid, Row

_BATCH_ROWS = 256


def read_parquet(path: Path) -> Grid:
    from pyarrow.parquet import ParquetFile

    damage = "this is not a whole Parquet file; copy or write it again"
    with parsing(damage):
        file = ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)

    def cells() -> Iterator[tuple[Any, ...]]:
        with parsing(damage), file:
            for batch in file.iter_batches(_BATCH_ROWS):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    return Grid([name.strip() for name in file.schema_arrow.names], map(Row, count(1), cells()))
