"""Warns of equal samples in a file. They are not refused, since two samples may be alike."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslclient.files.errors import reading
from zslclient.files.readers.samples import SampleFile
from zslclient.files.tables.layout import folded
from zslclient.workflows.importing.draft import UNLABELED

_SHOWN_PAIRS = 10


def repeat_warnings(samples: SampleFile, labels: NDArray[np.int64], splits: NDArray[np.str_]) -> list[str]:
    """`labels` has the position of each sample's class, or `UNLABELED` or `NO_CLASS`."""
    groups = _equal_rows(samples, np.flatnonzero(labels != UNLABELED).tolist())
    return [*_leak_warnings(samples, groups, splits), *_conflict_warnings(samples, groups, labels)]


def _leak_warnings(samples: SampleFile, groups: Sequence[list[int]], splits: NDArray[np.str_]) -> list[str]:
    pairs = []
    for group in groups:
        if tested := [row for row in group if splits[row] == "test"]:
            pairs += [(row, tested[-1]) for row in group if splits[row] == "train"]
    if not pairs:
        return []
    example = " and ".join(map(samples.place, min(pairs)))
    return [
        f"Warning: rows that are in both train and test, and will flatter accuracy: {len(pairs)}, such as {example}."
    ]


def _conflict_warnings(samples: SampleFile, groups: Sequence[list[int]], labels: NDArray[np.int64]) -> list[str]:
    others = ((group[0], next((row for row in group if labels[row] != labels[group[0]]), None)) for group in groups)
    if not (pairs := [(first, other) for first, other in others if other is not None]):
        return []

    def described(first: int, other: int) -> str:
        places = f"{samples.place(first)} and {samples.place(other)}"
        if samples.row_numbers:
            places = f"rows {samples.row_numbers[first]} and {samples.row_numbers[other]}"
        return f"{places} ({samples.labels[first]!r}, {samples.labels[other]!r})"

    shown = ", ".join(described(*pair) for pair in pairs[:_SHOWN_PAIRS])
    lead = "such as" if len(pairs) > _SHOWN_PAIRS else "in"
    return [f"Warning: samples that have two labels, so that one must be missed: {len(pairs)}, {lead} {shown}."]


def _equal_rows(samples: SampleFile, rows: list[int]) -> list[list[int]]:
    content = samples.content
    if not isinstance(content, list):
        keys: Sequence[Hashable] = [hash((content[row] + 0).tobytes()) for row in rows]  # adding 0 turns -0.0 into 0.0
    elif "image" in samples.roles:
        keys = _image_keys([content[row] for row in rows])
    else:
        keys = [folded(content[row]) for row in rows]
    counts, groups = Counter(keys), defaultdict(list)
    for row, key in zip(rows, keys, strict=True):
        if counts[key] > 1:
            groups[key].append(row)
    return list(groups.values())


def _image_keys(paths: Sequence[str]) -> list[Hashable]:
    """Only files of equal size are read."""
    sizes = list(map(os.path.getsize, paths))
    counts = Counter(sizes)
    return [_digest(Path(path)) if counts[size] > 1 else size for path, size in zip(paths, sizes, strict=True)]


def _digest(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
