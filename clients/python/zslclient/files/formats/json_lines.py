"""JSON Lines: an object on each line, whose keys are the headings."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from zslclient.errors import ZslError
from zslclient.files.tables.cells import Grid, Row

_SCANNED_ROWS = 200  # every key must appear in these first rows


def read_json_lines(lines: Iterator[str]) -> Grid:
    objects = ((number, _object(number, line)) for number, line in enumerate(lines, 1) if line.strip())
    first = list(islice(objects, _SCANNED_ROWS))
    keys = dict.fromkeys(key for _, values in first for key in values)

    def rows() -> Iterator[Row]:
        for number, values in chain(first, objects):
            if late := values.keys() - keys.keys():
                raise ZslError(
                    f"row {number} brings a new key, {min(late)!r:.80}; put it in row 1 too, if only as null"
                )
            yield Row(number, list(map(values.get, keys)))

    if not first:
        raise ZslError("there are no rows; give a line for each item")
    return Grid([key.strip() for key in keys], rows())


def _object(number: int, line: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line), dict):
            return value
    raise ZslError(f'row {number} is not a JSON object; write each on one line, as in {{"label": "owl", "size": 0.5}}')
