"""The test texts and photographs of the data folder, as docs/benchmarks.md describes it."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from zslclient import Client

Content = TypeVar("Content", str, bytes)


class Sample(NamedTuple, Generic[Content]):
    content: Content
    label: str


@dataclass(frozen=True)
class TestSet(Generic[Content]):
    name: str
    encoder: str
    samples: list[Sample[Content]]  # shuffled, since the files are in order of class

    @property
    def class_names(self) -> list[str]:
        return sorted({sample.label for sample in self.samples})

    def create_from_names(self, client: Client) -> None:
        """Make a live classifier of this set's name, from the names of its classes alone."""
        client.create_classifier(self.name, encoder=self.encoder)
        client.register_classes(self.name, self.class_names)
        client.train(self.name)


def banking77(data: Path) -> TestSet[str]:
    with (data / "banking77" / "test.csv").open(encoding="utf-8", newline="") as file:
        samples = [Sample(row["text"], row["category"]) for row in csv.DictReader(file)]
    return TestSet("banking77", "text", random.Random(0).sample(samples, len(samples)))


def grocery(data: Path) -> TestSet[bytes]:
    classes = sorted((data / "grocery" / "test").iterdir())
    samples = [Sample(path.read_bytes(), folder.name) for folder in classes for path in sorted(folder.glob("*.jpg"))]
    return TestSet("grocery", "image-text", random.Random(0).sample(samples, len(samples)))


def in_words(class_name: str) -> str:
    """A class's name as a careful user would write it for another program."""
    return class_name.replace("_", " ").replace("-", " ").lower()
