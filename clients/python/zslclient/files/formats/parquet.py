"""Parquet, read a batch of rows at a time."""

import json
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
        schema = file.schema_arrow
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
        names_by_code = {column: _class_labels(features.get(name)) for column, name in enumerate(schema.names)}

    def cells() -> Iterator[tuple[Any, ...]]:
        with parsing(damage), file:
            for batch in file.iter_batches(_BATCH_ROWS):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    return Grid([name.strip() for name in schema.names], map(Row, count(1), cells()), names_by_code=names_by_code)


def _class_labels(feature: Any) -> dict[str, str]:
    """Return the name for each number of a Hugging Face `ClassLabel`, or of a list of them. -1 stands for no label."""
    if isinstance(feature, list) and feature:
        return _class_labels(feature[0])
    if not isinstance(feature, dict):
        return {}
    if feature.get("_type") != "ClassLabel":
        return _class_labels(feature.get("feature"))
    names = feature.get("names") or range(feature["num_classes"])
    return {"-1": ""} | {str(code): str(name).strip() for code, name in enumerate(names)}
