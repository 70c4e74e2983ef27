"""A classifier that lacks some classes, with a pool that has rows of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from benchmarks.amounts.sets import LabelledSet
from zslengine import Model, train
from zslengine.arrays import Floats, Indexes, Mask
from zslengine.review.novelty import Labelled
from zslengine.review.points import Projection

_BUDGET_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Case:
    model: Model
    examples: Floats  # what it trained on
    example_labels: Indexes  # positions in the model
    pool: Floats
    truth: Indexes  # of the pool, numbered as in the data set
    hidden: Indexes

    @classmethod
    def trained(
        cls, dataset: LabelledSet, known: Indexes, rows: Indexes, pool: Floats, truth: Indexes, hidden: Indexes
    ) -> "Case":
        model = train(dataset.data(rows, classes=known), settings={"budget": _BUDGET_SECONDS}).model
        examples, labels = dataset.features[rows].astype(np.float32), np.searchsorted(known, dataset.labels[rows])
        return cls(model, examples, labels, pool.astype(np.float32), truth, hidden)

    def with_pool(self, kept: Mask) -> "Case":
        return replace(self, pool=self.pool[kept], truth=self.truth[kept])

    @cached_property
    def projection(self) -> Projection:
        return Projection.of(np.random.default_rng(0).permutation(np.vstack([self.pool, self.examples]))[:4096])

    @property
    def labelled(self) -> Labelled:
        counts = np.bincount(self.example_labels, minlength=len(self.model.classes.names))
        return Labelled(self.projection(self.examples), counts)


def tuning_classes(dataset: LabelledSet) -> Indexes:
    """The classes that may be hidden to choose constants. The reported figures hide BANKING77's others."""
    return np.arange(0, len(dataset.class_names), 2 if dataset.name == "banking77" else 1)
