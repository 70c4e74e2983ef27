"""Which retrainings the guards hold back, among those on wrong labels and those on honest ones."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.guards.bank import ABSENT, Bank, Classifier
from benchmarks.printing import print_table, summary
from zslclient import Client, HeldBackError, compare_versions
from zslengine.arrays import Indexes

_WRONG = 600
_MISLABELLED_CLASSES, _NEW_CLASSES = 6, 20


class Outcome(NamedTuple):
    before: float
    after: float
    held_without_tests: bool
    worse_on_tests: bool


def run(client: Client, bank: Bank, seeds: int) -> None:
    outcomes = defaultdict[str, list[Outcome]](list)
    for seed in range(seeds):
        for before, changes in _changes(bank, seed):
            classifier = Classifier(client, bank, before)
            first = classifier.train(seed).number
            for title, after in changes.items():
                outcomes[title].append(_retrained(classifier, bank, first, after, seed + 100))
                classifier.set_labels(before)
                client.roll_back_version(classifier.name, first)
            client.delete_classifier(classifier.name)
    columns = ((title, *zip(*found, strict=True)) for title, found in outcomes.items())
    rows = [
        (title, summary(before), summary(after), f"{sum(tested)} of {seeds}", f"{sum(held)} of {seeds}")
        for title, before, after, held, tested in columns
    ]
    headings = "change", "accuracy before", "after", "held back with test rows", "without"
    print_table("Holding back a worse model", headings, rows)


def _retrained(classifier: Classifier, bank: Bank, first: int, labels: Indexes, seed: int) -> Outcome:
    """One training serves both columns: `compare` judges as a job does, once there are test rows."""
    client, name = classifier.client, classifier.name
    classifier.set_labels(labels)
    live = client.get_classifier(name).live_version
    try:
        version = classifier.train(seed)
    except HeldBackError as error:
        version = error.version
    ids = classifier.add_tests(np.arange(len(bank.test_labels)))
    tested = compare_versions(client, name, live, version.number).head_to_head
    client.delete_samples(name, ids)
    accuracies = classifier.accuracy(first), classifier.accuracy(version.number)
    return Outcome(*accuracies, version.held_back, bool(tested and tested.clearly_worse))


def _changes(bank: Bank, seed: int) -> Iterator[tuple[Indexes, dict[str, Indexes]]]:
    """Yield the labels of a first training, and those of each retraining that starts from it."""
    random, truth, count = np.random.default_rng(seed), bank.labels, len(bank.names)
    order, shifted = random.permutation(len(truth)), (truth + random.integers(1, count)) % count
    scattered = (truth + random.integers(1, count, len(truth))) % count
    large = random.permutation(np.flatnonzero(np.bincount(truth) >= 150))[:_MISLABELLED_CLASSES]
    of_large = np.concatenate([order[truth[order] == label][: _WRONG // len(large)] for label in large])
    spare, stored = np.split(order[~np.isin(order, of_large)], [_WRONG])
    base = _with(np.full_like(truth, ABSENT), stored, truth)
    by_class = stored[np.argsort(random.permutation(count)[truth[stored]], kind="stable")][:_WRONG]
    likeness = bank.prototypes @ bank.prototypes.T - 2 * np.eye(count)
    moved = stored[np.isin(truth[stored], random.permutation(count)[:4])]
    yield (
        base,
        {
            f"wrong: {_WRONG} new rows, of {len(large)} classes": _with(base, of_large, shifted),
            f"wrong: {_WRONG} new rows, scattered": _with(base, spare, scattered),
            f"wrong: {_WRONG} relabelled, class by class": _with(base, by_class, shifted),
            f"wrong: {_WRONG} relabelled, a few classes at random": _with(base, by_class, scattered),
            f"wrong: {_WRONG} relabelled, scattered": _with(base, stored[:_WRONG], scattered),
            "honest: another seed": base,
            f"honest: {2 * _WRONG:,} new rows": truth,
            "honest: 4 classes relabelled as the likest others": _with(base, moved, likeness.argmax(axis=1)[truth]),
        },
    )
    yield _with(base, by_class, shifted), {f"honest: {_WRONG} wrong labels put right": base}
    fewer = np.where(np.isin(truth, random.permutation(count)[:_NEW_CLASSES]), ABSENT, truth)
    yield fewer, {f"honest: {_NEW_CLASSES} new classes": truth}
    yield np.full_like(truth, ABSENT), {"honest: from names alone to 5 rows a class": bank.some_of_each(5, seed)}
    yield (
        bank.some_of_each(5, seed),
        {
            "honest: 5 rows a class, another seed": bank.some_of_each(5, seed),
            "honest: from 5 rows a class to 6": bank.some_of_each(6, seed),
            "honest: from 5 rows a class to 20": bank.some_of_each(20, seed),
            "honest: from 5 rows a class to all": truth,
        },
    )


def _with(labels: Indexes, rows: Indexes, source: Indexes) -> Indexes:
    changed = labels.copy()
    changed[rows] = source[rows]
    return changed
