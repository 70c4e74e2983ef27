"""Folds that hold out rows, or whole classes to stand in for unseen ones. Every choice in training is made on these."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, random_stream
from zslengine.data import TrainingData

FEWEST_CLASSES = 6
TOO_FEW_CLASSES = (
    f"With fewer than {FEWEST_CLASSES} classes to train on, none could be held out, so settings took safe values, "
    "and neither the probabilities nor the balance between seen and unseen classes is calibrated."
)
# The caps keep validation's cost flat as the data grow.
MOST_CLASSES = 600
MOST_ROWS = 24_000
MOST_VALIDATION_ROWS = 3_000
_VALIDATION_ONE_IN = 5
_ENOUGH_VALIDATION_ROWS = 1_000
_MOST_CLASSES_OF_A_ROW_FOLD = 5_000
MOST_SCORES = 4_000_000


@dataclass(frozen=True)
class Fold:
    """The fields hold positions of classes, and of training rows."""

    kept: Indexes
    held_out: Indexes
    fit_rows: Indexes  # of kept classes
    seen_rows: Indexes  # other rows of kept classes
    unseen_rows: Indexes  # of held-out classes
    # With `+tune`, the positions refer to these data, from an encoder that has met nothing that the fold holds out.
    vectors: TrainingData | None = None

    def source(self, data: TrainingData) -> TrainingData:
        return self.vectors or data

    def among(self, classes: Mask) -> "Fold":
        """Leave the other classes out of a fold that has its own vectors."""
        assert self.vectors is not None
        kept, held_out = (part[classes[part]] for part in (self.kept, self.held_out))
        rows = (part[classes[self.vectors.labels[part]]] for part in (self.fit_rows, self.seen_rows, self.unseen_rows))
        return Fold(kept, held_out, next(rows), next(rows), next(rows), self.vectors)

    @property
    def classes(self) -> Indexes:
        return np.union1d(self.kept, self.held_out)

    @property
    def validation_rows(self) -> Indexes:
        return np.concatenate([self.seen_rows, self.unseen_rows])

    def pool_rows(self, pool_is_unseen: bool) -> Indexes:
        return self.unseen_rows if pool_is_unseen else self.validation_rows

    def training_data(self, data: TrainingData, with_pool: bool = True) -> TrainingData:
        """Return the data of this fold's classes. If there is a pool, validation rows make one of the same kind."""
        data = self.source(data)
        return TrainingData(
            data.features[self.fit_rows],
            np.searchsorted(self.classes, data.labels[self.fit_rows]),
            [data.class_names[label] for label in self.classes],
            data.prototypes[self.classes],
            shared_space=data.shared_space,
            pool=data.features[self.pool_rows(data.pool_is_unseen)] if with_pool and data.pool is not None else None,
            pool_is_unseen=data.pool_is_unseen,
            encoder=data.encoder,
        )

    def validation_features(self, data: TrainingData) -> Floats:
        return self.source(data).features[self.validation_rows]

    def validation_labels(self, data: TrainingData) -> Indexes:
        """Return the validation rows' labels as positions in `classes`."""
        return np.searchsorted(self.classes, self.source(data).labels[self.validation_rows])


def rows_by_class(labels: Indexes) -> dict[int, Indexes]:
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    return dict(zip(classes.tolist(), np.split(order, starts)[1:], strict=True))


def class_folds(labels: Indexes, count: int, seed: int) -> list[Fold]:
    """Make up to `count` folds, each with two or more held-out classes. Too few classes give no fold."""
    random = random_stream(seed, "folds")
    members = rows_by_class(labels)
    if len(members) < FEWEST_CLASSES:
        return []
    classes = random.permutation(list(members))[:MOST_CLASSES]
    rows = {label: random.permutation(members[label])[: MOST_ROWS // len(classes)] for label in classes}
    spared = {label: max(len(rows[label]) // _VALIDATION_ONE_IN, int(len(rows[label]) > 1)) for label in rows}
    count = min(count, len(classes) // 2)
    folds = []
    for index in range(count):
        held_out = np.sort(classes[index::count])
        kept = np.setdiff1d(classes, held_out)
        seen_rows = [rows[label][: min(spared[label], MOST_VALIDATION_ROWS // len(kept))] for label in kept]
        unseen_rows = [rows[label][: MOST_VALIDATION_ROWS // len(held_out)] for label in held_out]
        fit_rows = [rows[label][spared[label] :] for label in kept]
        parts = map(np.concatenate, (fit_rows, seen_rows, unseen_rows))
        folds.append(Fold(kept, held_out, next(parts), next(parts), next(parts)))
    return folds


def row_folds(data: TrainingData, count: int, seed: int) -> list[Fold]:
    """Make up to `count` folds that keep every class, and hold out a fifth of the rows. A class's only row stays in."""
    random, members = random_stream(seed, "row folds"), rows_by_class(data.labels)
    if len(members) < 2:
        return []
    classes = np.sort(random.permutation(list(members))[:_MOST_CLASSES_OF_A_ROW_FOLD])
    total = sum(len(members[label]) for label in classes)
    # A cap on a class's rows would change the mix of classes, on which accuracy depends.
    parts = [random.permutation(members[label]) for label in classes]
    parts = [part[: max(len(part) * MOST_ROWS // total, _VALIDATION_ONE_IN)] for part in parts]
    numbered, start = [], 0
    for part in parts:
        # Copies of a row share a number, and so a fold, or they would vouch for each other.
        copies: dict[bytes, int] = {}
        places = np.array([copies.setdefault(data.features[row].tobytes(), len(copies)) for row in part])
        numbered.append(start + places if len(copies) > 1 else np.full(len(part), -1))
        start += len(copies)
    if sum(part[0] >= 0 for part in numbered) < 2:
        return []
    rows, numbers, folds = np.concatenate(parts), np.concatenate(numbered), list[Fold]()
    for index in range(min(count, _VALIDATION_ONE_IN)):
        spared = (numbers >= 0) & (numbers % _VALIDATION_ONE_IN == index)
        if spared.any() and sum(len(fold.seen_rows) for fold in folds) < _ENOUGH_VALIDATION_ROWS:
            scored = rows[spared][:: spared.sum() * len(data.seen) // MOST_SCORES + 1]
            folds.append(Fold(classes, classes[:0], rows[~spared], scored, rows[:0]))
    return folds


def some_rows(labels: Indexes, rows: Indexes, most: int) -> Indexes:
    """Keep at most `most` of each class's rows, evenly spaced."""
    by_class = rows_by_class(labels[rows]).values()
    return np.concatenate(
        [rows[part[np.linspace(0, len(part) - 1, min(most, len(part)), dtype=int)]] for part in by_class]
    )
