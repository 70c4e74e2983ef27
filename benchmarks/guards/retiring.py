"""Where a retired class's test rows go, with and without its training rows labelled "none of these"."""

from collections import defaultdict

import numpy as np

from benchmarks.guards.bank import Bank, Classifier
from benchmarks.printing import print_table, summary
from zslapi.names import NONE_OF_THESE
from zslclient import Client
from zslengine.arrays import Indexes, unit_rows

_SURE = 0.9
_RETIRED = 5  # classes at a time


def run(client: Client, bank: Bank, seeds: int) -> None:
    found = defaultdict[tuple[str, str], list[tuple[int, int, float]]](list)
    for seed in range(seeds):
        retired = _with_close_neighbours(bank)[seed * _RETIRED :][:_RETIRED]
        for amount, labels in {"10 a class": bank.some_of_each(10, seed), "all": bank.labels}.items():
            classifier = Classifier(client, bank, labels)
            classifier.train(seed)
            client.remove_classes(classifier.name, bank.named(retired))
            found[amount, "left out, at once"] += _figures(classifier, bank, retired)
            ids = map(str, np.flatnonzero(np.isin(labels, retired)))
            client.label_samples(classifier.name, dict.fromkeys(ids, NONE_OF_THESE))
            found[amount, '"none of these", at once'] += _figures(classifier, bank, retired)
            classifier.train(seed)
            found[amount, '"none of these", after training'] += _figures(classifier, bank, retired)
            client.delete_classifier(classifier.name)
    rows = [(*key, *map(summary, zip(*runs, strict=True))) for key, runs in found.items()]
    headings = "training rows", "its rows", "of 40, accepted", f"at over {_SURE}", "others right and accepted, %"
    print_table(f"Retiring {_RETIRED} classes at a time", headings, rows)


def _with_close_neighbours(bank: Bank) -> Indexes:
    """The classes whose training rows are likest another's come first. Of two such, only one is listed."""
    means = unit_rows(np.stack([bank.rows[bank.labels == label].mean(axis=0) for label in range(len(bank.names))]))
    likeness, chosen = means @ means.T - 2 * np.eye(len(means)), list[int]()
    neighbours = likeness.argmax(axis=1)
    for label in np.argsort(-likeness.max(axis=1), kind="stable"):
        if neighbours[label] not in chosen and label not in neighbours[chosen]:
            chosen.append(label)
    return np.array(chosen)


def _figures(classifier: Classifier, bank: Bank, retired: Indexes) -> list[tuple[int, int, float]]:
    """One entry for each retired class."""
    result, labels = classifier.client.classify(classifier.name, bank.test_rows), bank.test_labels
    accepted, right = ~result.rejected, result.labels[:, 0] == bank.named(labels)
    sure = accepted & (result.probabilities[:, 0] > _SURE)
    others = 100 * float((accepted & right)[~np.isin(labels, retired)].mean())
    return [(int(accepted[labels == label].sum()), int(sure[labels == label].sum()), others) for label in retired]
