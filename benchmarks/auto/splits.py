"""A data set's own split, random ones like it, and the pools and examples drawn from their test rows."""

from dataclasses import dataclass

import numpy as np

from zslclient.files.readers.dataset import Dataset
from zslengine import Metrics, Model, TrainingData, evaluate
from zslengine.arrays import Floats, Indexes, Mask, random_stream
from zslengine.evaluation.folds import rows_by_class

_SEEN_TEST_ONE_IN = 5
# The share of its rows that a class has in a skewed pool, and how many classes have each.
_SKEW = {0.0: 0.15, 0.05: 0.25, 0.3: 0.25, 1.0: 0.35}


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    number: int  # 0 is the data set's own
    train: Indexes
    test: Indexes  # shuffled

    @classmethod
    def of(cls, dataset: Dataset, number: int) -> "Split":
        random, lists = random_stream(number, "split"), dataset.lists
        train, test = lists["trainval"], np.concatenate([lists["test_seen"], lists["test_unseen"]])
        if number:
            rows = np.concatenate([train, test])
            members = rows_by_class(dataset.labels[rows])
            unseen_count = len(members) - len(np.unique(dataset.labels[train]))
            seen = (random.permutation(members[label]) for label in random.permutation(list(members))[unseen_count:])
            train = np.sort(rows[np.concatenate([places[len(places) // _SEEN_TEST_ONE_IN :] for places in seen])])
            test = np.setdiff1d(rows, train)
        return cls(dataset, number, train, random.permutation(test))

    @property
    def seen(self) -> Mask:
        return np.isin(np.arange(len(self.dataset.class_names)), self.dataset.labels[self.train])

    @property
    def unseen_test(self) -> Indexes:
        return self.test[~self.seen[self.dataset.labels[self.test]]]

    @property
    def halves(self) -> tuple[Indexes, Indexes]:
        """Test rows to learn from, and others to score."""
        return self.test[::2], self.test[1::2]

    @property
    def skewed_pool(self) -> Indexes:
        random, rows = random_stream(self.number, "skew"), self.halves[0]
        shares = random.choice(list(_SKEW), len(self.seen), p=list(_SKEW.values()))
        return rows[random.random(len(rows)) < shares[self.dataset.labels[rows]]]

    def rows(self, rows: Indexes) -> Floats:
        return self.dataset.features[rows].astype(np.float32)

    def data(self, pool: Indexes | None = None, is_unseen: bool = False) -> TrainingData:
        dataset, rows = self.dataset, self.train
        return TrainingData(
            self.rows(rows),
            dataset.labels[rows],
            dataset.class_names,
            dataset.prototypes,
            shared_space=dataset.shared_space,
            pool=None if pool is None else self.rows(pool),
            pool_is_unseen=is_unseen,
        )

    def score(self, model: Model, rows: Indexes) -> Metrics:
        return evaluate(model, self.rows(rows), self.dataset.labels[rows])

    def with_examples(self, model: Model, rows: Indexes) -> Model:
        """Seen classes take no examples without training, so their rows are passed over."""
        members = rows_by_class(self.dataset.labels[rows]).items()
        names, seen = self.dataset.class_names, self.seen
        return model.with_examples(
            {names[label]: self.rows(rows[places]) for label, places in members if not seen[label]}
        )
