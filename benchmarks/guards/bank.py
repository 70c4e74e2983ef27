"""BANKING77's vectors, and a classifier of them whose labels can be set at will."""

import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zslclient import Client, Version
from zslengine.arrays import Floats, Indexes

ABSENT = -1  # the label of a row that is not stored
_TRAINING_ROWS = 10_003


@dataclass(frozen=True)
class Bank:
    names: list[str]
    prototypes: Floats
    rows: Floats
    labels: Indexes
    test_rows: Floats
    test_labels: Indexes
    budget: float  # of each training

    @classmethod
    def read(cls, data: Path, budget: float) -> "Bank":
        with np.load(data / "banking77.npz") as pack:
            rows, labels = (np.split(pack[key], [_TRAINING_ROWS]) for key in ("features", "labels"))
            return cls(pack["class_names"].tolist(), pack["prototypes"], rows[0], labels[0], rows[1], labels[1], budget)

    def named(self, labels: Indexes) -> list[str]:
        return [self.names[label] for label in labels]

    def some_of_each(self, count: int, seed: int) -> Indexes:
        """The labels of so many rows a class. With one seed, a larger count keeps the rows of a smaller."""
        order, labels = np.random.default_rng(seed).permutation(len(self.labels)), np.full_like(self.labels, ABSENT)
        for label in range(len(self.names)):
            labels[order[self.labels[order] == label][:count]] = label
        return labels


class Classifier:
    def __init__(self, client: Client, bank: Bank, labels: Indexes) -> None:
        self.client, self.name, self._bank, self._labels = client, uuid.uuid4().hex, bank, np.full_like(labels, ABSENT)
        width = bank.rows.shape[1]
        client.create_classifier(self.name, width, width, shared_space=True, guarded=True)
        client.register_classes(self.name, dict(zip(bank.names, bank.prototypes, strict=True)))
        self.set_labels(labels)

    def set_labels(self, labels: Indexes) -> None:
        bank, differs, was_absent = self._bank, labels != self._labels, self._labels == ABSENT
        if len(rows := np.flatnonzero(differs & was_absent)):
            self.client.upload_samples(self.name, bank.rows[rows], bank.named(labels[rows]), ids=[*map(str, rows)])
        if len(rows := np.flatnonzero(differs & (labels == ABSENT))):
            self.client.delete_samples(self.name, [*map(str, rows)])
        if len(rows := np.flatnonzero(differs & ~was_absent & (labels != ABSENT))):
            self.client.label_samples(self.name, dict(zip(map(str, rows), bank.named(labels[rows]), strict=True)))
        self._labels = labels

    def train(self, seed: int) -> Version:
        return self.client.train(self.name, seed=seed, settings={"budget": self._bank.budget})

    def add_tests(self, rows: Indexes) -> list[str]:
        bank, ids = self._bank, [f"test {row}" for row in rows]
        labels = bank.named(bank.test_labels[rows])
        self.client.upload_samples(self.name, bank.test_rows[rows], labels, split="test", ids=ids)
        return ids

    def accuracy(self, version: int) -> float:
        answers = self.client.classify(self.name, self._bank.test_rows, version=version).labels[:, 0]
        return 100 * float(np.mean(answers == self._bank.named(self._bank.test_labels)))
