"""The tables of `./run bench amounts`. Every figure is on test rows."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from benchmarks.amounts.sets import NO_ROWS, LabelledSet, photographs, texts
from benchmarks.auto.figures import auroc, calibration_error
from benchmarks.printing import print_table, summary
from zslengine import Model, TrainingData, evaluate, train
from zslengine.arrays import Floats, Indexes, unit_rows

Figures = Sequence[float | None]

_FALSE_REJECT_RATE = 0.05
_BASELINE_C = 30  # scikit-learn's inverse penalty
_SEGMENTS = "1111110 0110000 1101101 1111001 0110011 1011011 1011111 1110000 1111111 1111011"  # of each digit's display


def run(data: Path, tables: Sequence[str], seeds: int) -> None:
    sets = [texts(data, "banking77"), texts(data, "clinc150"), photographs(data)]
    if "labels" in tables:
        headings = ("set", "data", "accuracy", "first seed", "logistic regression", "estimate", "calibration error")
        rows = (row for dataset in sets for row in _by_amount(dataset, seeds))
        print_table("By the amount of data", (*headings, "rejected at 5%", "AUROC"), rows)
    if "pools" in tables:
        rows = ((name, *(_pool_gain(dataset, sets, name, seeds) for dataset in sets)) for name in _POOLS)
        print_table("What a pool adds to names alone", ("pool", *(dataset.name for dataset in sets)), rows)
    if "some" in tables:
        rows = (row for dataset in sets for row in _some_classes(dataset, seeds))
        print_table("What five examples add to names alone", ("set", "classes with them", "trained", "untrained"), rows)
    if "newcomers" in tables:
        columns = ("set", "rows a class", "new classes", "others before", "others after", "the new classes")
        print_table("Classes registered after training", columns, _newcomers(sets, seeds))


def _summaries(runs: Sequence[Figures]) -> list[str]:
    return [summary(column) for column in zip(*runs, strict=True)]


def _accuracy(dataset: LabelledSet, model: Model, rows: Indexes | None = None) -> float:
    rows = dataset.test if rows is None else rows
    names = [dataset.class_names[label] for label in dataset.labels[rows]]
    return evaluate(model, dataset.features[rows], names).accuracy or 0.0


def _by_amount(dataset: LabelledSet, seeds: int) -> Iterator[Sequence[str]]:
    test, is_large = dataset.features[dataset.test], bool(dataset.published_examples)

    def row(name: str, rows: Callable[[int], Indexes], pool: Floats | None = None, count: int = seeds) -> list[str]:
        runs = [_figures(dataset, rows(seed), pool, seed) for seed in range(count)]
        accuracy, *rest = _summaries(runs)
        return [dataset.name, name, accuracy, summary(runs[0][:1]), *rest]

    yield row("names alone", lambda _: NO_ROWS, count=1)
    yield row("names, and the test rows as a pool", lambda _: NO_ROWS, test)
    for count in (1, 5, 10) if is_large else (1, 3, 5):
        yield row(f"{count} a class", lambda seed, count=count: dataset.examples(count, seed))  # type: ignore[misc]
    yield row("5 a class, and the pool", lambda seed: dataset.examples(5, seed), test)
    yield row("all training rows", lambda _: dataset.train)


def _figures(dataset: LabelledSet, rows: Indexes, pool: Floats | None, seed: int) -> Figures:
    result = train(dataset.data(rows, pool), seed=seed)
    model, test, labels = result.model, dataset.features[dataset.test], dataset.labels[dataset.test]
    probabilities = model.predict_proba(test)
    hits = probabilities.argmax(axis=1) == labels
    return (
        100 * float(hits.mean()),
        _baseline(dataset, rows) if len(rows) and pool is None else None,
        result.expected.accuracy if result.expected else None,
        100 * calibration_error(probabilities.max(axis=1), hits),
        100 * float(model.rejects(test, _FALSE_REJECT_RATE).mean()),
        None if dataset.out_of_scope is None else auroc(model, test, dataset.out_of_scope),
    )


def _baseline(dataset: LabelledSet, rows: Indexes) -> float:
    """Logistic regression, with each prototype as one more row."""
    features = unit_rows(np.vstack([dataset.features[rows], dataset.prototypes]))
    labels = np.append(dataset.labels[rows], np.arange(len(dataset.prototypes)))
    fitted = LogisticRegression(C=_BASELINE_C, max_iter=300).fit(features, labels)
    return 100 * float(fitted.score(unit_rows(dataset.features[dataset.test]), dataset.labels[dataset.test]))


# Given each class's place in a random order, as a share from 0 to 1, these give the share of its rows in the pool.
_POOLS: dict[str, Callable[[Floats], Floats]] = {
    "even": np.ones_like,
    "classes up to ten times as common as others": lambda place: 10.0**-place,
    "Zipf's law": lambda place: 1 / (1 + 30 * place),
    "four fifths of the classes": lambda place: 1.0 * (place < 0.8),
    "half of the classes": lambda place: 1.0 * (place < 0.5),
    "a fifth of the classes": lambda place: 1.0 * (place < 0.2),
    "one class": lambda place: 1.0 * (place == 0),
    "a tenth of an even pool": lambda place: np.full_like(place, 0.1),
    "another set's texts": np.zeros_like,
}
_MOST_POOL_ROWS_A_CLASS = 30


def _pool_gain(dataset: LabelledSet, sets: Sequence[LabelledSet], name: str, seeds: int) -> str:
    """The pool is of training rows, and the gain is on the test rows of all classes."""
    before, gains = _accuracy(dataset, train(dataset.data()).model), []
    for seed in range(seeds):
        random, rows = np.random.default_rng(seed), dataset.examples(_MOST_POOL_ROWS_A_CLASS, seed)
        shares = _POOLS[name](random.permutation(len(dataset.class_names)) / len(dataset.class_names))
        pool = dataset.features[rows[random.random(len(rows)) < shares[dataset.labels[rows]]]]
        if not shares.any():
            others = [other for other in sets if other is not dataset and other.encoder == dataset.encoder]
            if not others:
                return ""
            pool = others[0].features[others[0].examples(_MOST_POOL_ROWS_A_CLASS, seed)]
        gains.append(_accuracy(dataset, train(dataset.data(pool=pool), seed=seed).model) - before)
    return f"{summary(gains, '+.1f')} (worst {min(gains):+.1f})"


def _some_classes(dataset: LabelledSet, seeds: int) -> Iterator[Sequence[str]]:
    """`untrained` gives the examples to the model of names alone, as the service does at once."""
    bare, count = train(dataset.data()).model, len(dataset.class_names)
    before = _accuracy(dataset, bare)
    for name, some in (("one", 1), ("a quarter", count // 4), ("three quarters", 3 * count // 4), ("all", count)):
        runs = []
        for seed in range(seeds):
            classes, rows = np.random.default_rng(seed).permutation(count)[:some], dataset.examples(5, seed)
            rows = rows[np.isin(dataset.labels[rows], classes)]
            examples = {
                dataset.class_names[label]: dataset.features[rows[dataset.labels[rows] == label]] for label in classes
            }
            models = train(dataset.data(rows), seed=seed).model, bare.with_examples(examples)
            runs.append([_accuracy(dataset, model) - before for model in models])
        yield dataset.name, name, *(summary(column, "+.1f") for column in zip(*runs, strict=True))


def _newcomers(sets: Sequence[LabelledSet], seeds: int) -> Iterator[Sequence[str]]:
    for dataset in sets:
        for count in (5, 30) if dataset.published_examples else (5,):
            runs = [_among_thirty(dataset, count, seed) for seed in range(seeds)]
            for name, part in zip(("1 among 30", "10 among 40"), zip(*runs, strict=True), strict=True):
                yield dataset.name, str(count), name, *_summaries(part)
    yield "digits", "120", "2 among 10", *_summaries([_digits(seed) for seed in range(2 * seeds)])


def _among_thirty(dataset: LabelledSet, count: int, seed: int) -> tuple[Figures, Figures]:
    """Train on 30 classes. Register ten others one at a time, and then all at once."""
    old, new, _ = np.split(np.random.default_rng(seed).permutation(len(dataset.class_names)), [30, 40])
    rows, test_labels = dataset.examples(count, seed), dataset.labels[dataset.test]
    model = train(dataset.data(rows[np.isin(dataset.labels[rows], old)], classes=old), seed=seed).model
    old_rows = dataset.test[np.isin(test_labels, old)]

    def registered(added: Indexes) -> list[float]:
        grown = model.with_classes({dataset.class_names[label]: dataset.prototypes[label] for label in added})
        scored = (model, old_rows), (grown, old_rows), (grown, dataset.test[np.isin(test_labels, added)])
        return [_accuracy(dataset, *pair) for pair in scored]

    return np.mean([registered(one) for one in new[:, None]], axis=0).tolist(), registered(new)


def _digits(seed: int) -> Figures:
    """Scikit-learn's images of digits. A class is described only by the seven segments of its digit's display."""
    features, labels = load_digits(return_X_y=True)
    prototypes = np.array([list(map(int, segments)) for segments in _SEGMENTS.split()])
    is_test, new = np.arange(len(labels)) >= 1200, np.random.default_rng(seed).permutation(10)[:2]
    rows = ~is_test & ~np.isin(labels, new)
    model = train(TrainingData(features[rows], labels[rows], list("0123456789"), prototypes), seed=seed).model
    alone, beside = (evaluate(tried, features[is_test], labels[is_test]) for tried in (model.with_offset(-1e4), model))
    return alone.s, beside.s, beside.u
