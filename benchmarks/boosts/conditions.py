"""A split's training data as they are, or cut down so that a generator has less to go on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.auto.splits import Split
from zslengine import TrainingData
from zslengine.arrays import Floats, Indexes, random_stream, unit_rows
from zslengine.evaluation.folds import rows_by_class

_FEW_ROWS = 5


@dataclass(frozen=True)
class Problem:
    data: TrainingData
    test_rows: Floats
    test_labels: Indexes
    seed: int


def problem_of(split: Split, condition: str) -> Problem:
    """A seen class that loses all its rows is left out, of the test rows too."""
    dataset, train = split.dataset, CONDITIONS[condition](split)
    classes = np.union1d(dataset.labels[train], np.flatnonzero(~split.seen))
    test = split.test[np.isin(dataset.labels[split.test], classes)]
    data = TrainingData(
        split.rows(train),
        np.searchsorted(classes, dataset.labels[train]),
        [dataset.class_names[label] for label in classes],
        dataset.prototypes[classes],
        shared_space=dataset.shared_space,
    )
    return Problem(data, split.rows(test), np.searchsorted(classes, dataset.labels[test]), split.number)


def _few_classes(split: Split) -> Indexes:
    seen = random_stream(split.number, "few classes").permutation(np.flatnonzero(split.seen))
    return _rows_of(split, seen[: len(seen) // 4])


def _few_rows(split: Split) -> Indexes:
    random, members = random_stream(split.number, "few rows"), rows_by_class(split.dataset.labels[split.train])
    return split.train[np.concatenate([random.permutation(places)[:_FEW_ROWS] for places in members.values()])]


def _far_classes(split: Split) -> Indexes:
    directions, seen = unit_rows(split.dataset.prototypes), np.flatnonzero(split.seen)
    nearness = (directions[seen] @ directions[~split.seen].T).max(axis=1)
    return _rows_of(split, seen[np.argsort(nearness, kind="stable")[: len(seen) // 2]])


def _rows_of(split: Split, classes: Indexes) -> Indexes:
    return split.train[np.isin(split.dataset.labels[split.train], classes)]


WHOLE = "all the data"
CONDITIONS: dict[str, Callable[[Split], Indexes]] = {
    WHOLE: lambda split: split.train,
    "a quarter of the seen classes": _few_classes,
    f"{_FEW_ROWS} rows a class": _few_rows,
    "the half of the seen classes far from the unseen": _far_classes,
}
