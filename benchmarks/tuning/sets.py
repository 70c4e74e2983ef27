"""The intent sets as texts, divided as the few-shot literature divides them, or as their packs do."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Division:
    name: str
    class_names: list[str]
    texts: list[str]
    labels: list[str]
    test_texts: list[str]
    test_labels: list[str]


def five_examples(data: Path, name: str) -> Division:
    (texts, labels), test = _read(data / name / "train_5.csv"), _read(data / name / "test.csv")
    return Division(name, sorted(set(labels)), texts, labels, *test)


def pack_split(data: Path, name: str) -> Division:
    """The pack's rows are those of train.csv, and then those of test.csv."""
    texts, labels = map(list.__add__, _read(data / name / "train.csv"), _read(data / name / "test.csv"))
    with np.load(data / f"{name}.npz") as pack:
        sides = pack["trainval"], np.append(pack["test_seen"], pack["test_unseen"])
    return Division(
        name, sorted(set(labels)), *([column[row] for row in rows] for rows in sides for column in (texts, labels))
    )


def _read(path: Path) -> tuple[list[str], list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["category"] for row in rows]
