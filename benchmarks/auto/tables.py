"""Runs the splits, and prints a column for each data set."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.auto import figures
from benchmarks.auto.splits import Split
from benchmarks.printing import print_table, summary
from zslclient.files.readers.packs import read_pack


def run(packs: Sequence[Path], random_splits: int) -> None:
    _print("each pack's own split", {pack.stem: [_measure(pack, 0)] for pack in packs})
    if random_splits:
        numbers = range(1, random_splits + 1)
        results = {pack.stem: [_measure(pack, number) for number in numbers] for pack in packs}
        _print(f"{random_splits} random splits of the classes", results)


def _measure(pack: Path, number: int) -> figures.Figures:
    split = Split.of(read_pack(pack), number)
    with np.load(pack) as arrays:
        outliers = arrays["out_of_scope"].astype(np.float32) if "out_of_scope" in arrays else None
    model, results = figures.accuracy(split)
    results |= figures.calibration(split, model, outliers) | figures.pools(split, model)
    results |= figures.suggestions(split, model) | figures.examples(split, model)
    print(pack.stem, number, {name: value and round(value, 2) for name, value in results.items()}, file=sys.stderr)
    return results


def _print(title: str, results: Mapping[str, Sequence[figures.Figures]]) -> None:
    names = dict.fromkeys(name for splits in results.values() for split in splits for name in split)
    rows = ((name, *(summary(split.get(name) for split in splits) for splits in results.values())) for name in names)
    print_table(title, ("", *results), rows)
