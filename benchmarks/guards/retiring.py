"""Where a retired class's test rows go, with and without its training rows labelled "none of these"."""

from collections import defaultdict

import numpy as np

from benchmarks.guards.bank import Bank, Classifier
from benchmarks.printing import print_table, summary
from zslapi.names import NONE_OF_THESE
from zslclient import ClassChange, Client

_SURE = 0.9
_CLASSES_A_SEED = 3


def run(client: Client, bank: Bank, seeds: int) -> None:
    found = defaultdict[tuple[str, str], list[tuple[float, ...]]](list)
    for seed in range(seeds):
        for amount, labels in {"10 a class": bank.some_of_each(10, seed), "all": bank.labels}.items():
            classifier = Classifier(client, bank, labels)
            name, first = classifier.name, client.train(classifier.name, seed=seed).number
            for retired in np.random.default_rng(seed).permutation(len(bank.names))[:_CLASSES_A_SEED]:
                ids = [*map(str, np.flatnonzero(labels == retired))]
                client.change_classes(name, [ClassChange(name=bank.names[retired], remove=True)])
                found[amount, "removed"].append(_figures(classifier, bank, retired))
                client.label_samples(name, dict.fromkeys(ids, NONE_OF_THESE))
                found[amount, '"none of these", at once'].append(_figures(classifier, bank, retired))
                client.train(name, seed=seed)
                found[amount, '"none of these", after training'].append(_figures(classifier, bank, retired))
                client.roll_back_version(name, first)
                client.label_samples(name, dict.fromkeys(ids, bank.names[retired]))
            client.delete_classifier(name)
    rows = [(*key, *map(summary, zip(*runs, strict=True))) for key, runs in found.items()]
    headings = "training rows", "its rows", "of 40, accepted", f"at over {_SURE}", "others right and accepted, %"
    print_table(f"Retiring a class, {_CLASSES_A_SEED * seeds} times", headings, rows)


def _figures(classifier: Classifier, bank: Bank, retired: int) -> tuple[float, float, float]:
    result, its_own = classifier.client.classify(classifier.name, bank.test_rows), bank.test_labels == retired
    accepted, right = ~result.rejected, result.labels[:, 0] == bank.named(bank.test_labels)
    sure = accepted & (result.probabilities[:, 0] > _SURE)
    return int(accepted[its_own].sum()), int(sure[its_own].sum()), 100 * float((accepted & right)[~its_own].mean())
