"""Packs in a shared space, divided into their sources' own training and test rows."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zslencoders.choice import DEFAULT_MODELS
from zslengine import TrainingData
from zslengine.arrays import Floats, Indexes
from zslengine.evaluation.folds import rows_by_class

NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class LabelledSet:
    name: str
    encoder: str
    features: Floats
    labels: Indexes
    class_names: list[str]
    prototypes: Floats
    train: Indexes
    test: Indexes
    published_examples: dict[int, Indexes] = field(default_factory=dict)  # by the number of examples a class
    out_of_scope: Floats | None = None

    def examples(self, count: int, seed: int) -> Indexes:
        """Seed 0 gives the published few-shot rows, where there are some."""
        if seed == 0 and count in self.published_examples:
            return self.published_examples[count]
        shuffled = np.random.default_rng(seed).permutation(self.train)
        return np.concatenate([shuffled[part[:count]] for part in rows_by_class(self.labels[shuffled]).values()])

    def data(self, rows: Indexes = NO_ROWS, pool: Floats | None = None, classes: Indexes | None = None) -> TrainingData:
        chosen = np.arange(len(self.class_names)) if classes is None else classes
        return TrainingData(
            self.features[rows],
            [self.class_names[label] for label in self.labels[rows]],
            [self.class_names[label] for label in chosen],
            self.prototypes[chosen],
            shared_space=True,
            pool=pool,
            encoder=self.encoder,
        )


def texts(data: Path, name: str) -> LabelledSet:
    """The pack's rows are those of train.csv, and then those of test.csv."""

    def read(file_name: str) -> list[str]:
        with (data / name / file_name).open(encoding="utf-8", newline="") as file:
            return [row["text"].strip().lower() for row in csv.DictReader(file)]

    training_texts = read("train.csv")
    places = {text: place for place, text in enumerate(training_texts)}
    published = {count: np.array([places[text] for text in read(f"train_{count}.csv")]) for count in (5, 10)}
    with np.load(data / f"{name}.npz") as pack:
        train, test = np.split(np.arange(len(pack["labels"])), [len(training_texts)])
        parts = pack["features"], pack["labels"], pack["class_names"].tolist(), pack["prototypes"]
        return LabelledSet(
            name, f"text:{DEFAULT_MODELS['text']}", *parts, train, test, published, pack.get("out_of_scope")
        )


def photographs(data: Path) -> LabelledSet:
    with np.load(data / "grocery-siglip.npz") as pack:
        train, test = np.flatnonzero(~pack["is_test"]), np.flatnonzero(pack["is_test"])
        parts = pack["features"], pack["labels"], pack["class_names"].tolist(), pack["prototypes"]
        return LabelledSet("grocery", f"image-text:{DEFAULT_MODELS['image-text']}", *parts, train, test)
