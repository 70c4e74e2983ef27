"""The precision that routing reaches on test rows that played no part in choosing its threshold."""

from collections import defaultdict

import numpy as np

from benchmarks.guards.bank import Bank, Classifier
from benchmarks.printing import print_table, summary
from zslclient import Client, ZslError

_PRECISIONS = (0.9, 0.95, 0.99)


def run(client: Client, bank: Bank, seeds: int) -> None:
    found = defaultdict[tuple[str, str, float], list[tuple[float, float, float]]](list)
    for seed in range(seeds):
        given, untouched = np.array_split(np.random.default_rng(seed).permutation(len(bank.test_labels)), 2)
        for amount, labels in {"10 a class": bank.some_of_each(10, seed), "all": bank.labels}.items():
            classifier = Classifier(client, bank, labels)
            classifier.train(seed)
            for source in ("held-out", "test"):
                if source == "test":
                    classifier.add_tests(given)
                for precision in _PRECISIONS:
                    try:
                        routing = client.set_routing(classifier.name, precision).routing
                    except ZslError:  # it cannot be reached
                        continue
                    assert routing is not None and routing.source == source
                    result = client.classify(classifier.name, bank.test_rows[untouched])
                    right, kept = result.labels[:, 0] == bank.named(bank.test_labels[untouched]), ~result.rejected
                    found[amount, source, precision].append((right[kept].mean(), routing.coverage, kept.mean()))
            client.delete_classifier(classifier.name)
    rows = [
        (
            amount,
            source,
            f"{100 * precision:g}",
            *(summary(100 * np.array(part)) for part in zip(*runs, strict=True)),
            len(runs),
        )
        for (amount, source, precision), runs in found.items()
    ]
    headings = "training rows", "chosen on", "asked", "reached", "kept, as printed", "kept", "seeds"
    print_table("Routing", headings, rows)
