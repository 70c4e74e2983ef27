"""The time of a call with corrections, or with a sample of traffic, over that of the same call without."""

import time
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.corrections.effect import training_texts
from benchmarks.datasets import banking77
from benchmarks.printing import print_table, summary
from zslapi.limits import MOST_CORRECTIONS
from zslclient import Client, encode_samples

_PLAIN, _SAMPLING = "neither", "a full sample of 1,000 rows"
_SAMPLE_SIZE, _BATCH_ROWS, _TEXT_BATCH_ROWS = 1000, 1000, 32
_CALLS_A_ROUND = {"one text": 100, "one vector": 300, f"{_TEXT_BATCH_ROWS} texts": 8, f"{_BATCH_ROWS:,} vectors": 20}


def run(client: Client, data: Path, rounds: int) -> None:
    """The classifiers take turns call by call, so that all meet the same load."""
    (texts, labels), test = training_texts(data), banking77(data)
    corrections = {f"{size:,} corrections": size for size in (1000, MOST_CORRECTIONS)}
    names = [_PLAIN, *corrections, _SAMPLING]
    for name in names:
        client.create_classifier(name, encoder="text")
        client.register_classes(name, test.class_names)
        client.train(name)
    client.update_classifier(_SAMPLING, traffic_sample_size=_SAMPLE_SIZE)
    for name, size in corrections.items():
        rows = np.random.default_rng(0).permutation(len(texts))[:size]
        client.upload_texts(name, texts[rows], ids=map(str, rows))
        client.label_samples(name, {str(row): labels[row] for row in rows})
        started = time.perf_counter()
        client.correct_texts(name, ["one more"], labels[0])
        print(f"With {name}, one more takes {time.perf_counter() - started:.2f} s.", flush=True)

    asked = [sample.content for sample in test.samples]
    vectors = encode_samples(client.get_classifier(_PLAIN), asked[:_BATCH_ROWS])
    client.classify_texts(_SAMPLING, asked[_BATCH_ROWS:])  # it is full from now on
    kinds: list[Callable[[str, int], object]] = [
        lambda name, turn: client.classify_texts(name, [asked[turn % _BATCH_ROWS]]),
        lambda name, turn: client.classify(name, vectors[turn % _BATCH_ROWS]),
        lambda name, turn: client.classify_texts(name, asked[turn % _BATCH_ROWS :][:_TEXT_BATCH_ROWS]),
        lambda name, _: client.classify(name, vectors),
    ]
    ratios, turns, random = defaultdict(list), count(), np.random.default_rng(0)
    for _ in range(rounds):
        for (kind, calls), call in zip(_CALLS_A_ROUND.items(), kinds, strict=True):
            seconds = defaultdict(list)
            for _, turn in zip(range(calls), turns, strict=False):
                for name in random.permutation(names).tolist():
                    started = time.perf_counter()
                    call(name, turn)
                    seconds[name].append(time.perf_counter() - started)
            for name in names[1:]:
                ratios[name, kind].append(median(seconds[name]) / median(seconds[_PLAIN]))
    table = ([name, *(summary(ratios[name, kind], ".2f") for kind in _CALLS_A_ROUND)] for name in names[1:])
    print_table("A call's median time, over that with neither", ["with", *_CALLS_A_ROUND], table)
