"""Corrects a model's mistakes, and counts the near copies that follow, and the other rows that change."""

import csv
from collections import defaultdict
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.corrections.copies import OF_PHOTOS, OF_TEXTS
from benchmarks.printing import print_table, summary
from zslapi.limits import MOST_CORRECTIONS_A_CALL
from zslclient import Classification, Client, encode_descriptions, encode_samples

_METHOD = "gaussian"
_PHOTOS_A_CLASS, _PHOTO_CORRECTIONS = 2, 20


def training_texts(data: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    with (data / "banking77" / "train.csv").open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*((row["text"], row["category"]) for row in csv.DictReader(file)), strict=True)
    return np.array(texts, object), np.array(labels, object)


def on_texts(client: Client, data: Path, seeds: int) -> None:
    """Two fifths of the rows train a model. Mistakes are taken from half of the rest, and the others show the harm."""
    texts, labels = training_texts(data)
    encoding, names = client.create_classifier("encoding", encoder="text"), sorted(set(labels))
    vectors = encode_samples(encoding, texts)
    prototypes = encode_descriptions(encoding, [name.replace("_", " ") for name in names])
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(seeds):
        order, random = np.random.default_rng(seed).permutation(len(texts)), Random(seed)
        trained, asked, others = np.split(order, [len(order) * 4 // 10, len(order) * 7 // 10])
        for kind in ("texts", "vectors"):
            name = f"{kind} {seed}"
            client.create_classifier(name, encoder="text")
            client.register_classes(name, dict(zip(names, prototypes, strict=True)))
            client.upload_samples(name, vectors[trained], labels[trained])
            client.train(name, _METHOD)
            wrong = asked[client.classify(name, vectors[asked]).labels[:, 0] != labels[asked]][:MOST_CORRECTIONS_A_CALL]
            before = client.classify(name, vectors[others]).labels[:, 0] == labels[others]
            if kind == "texts":
                copies: dict[str, Any] = {
                    key: [f(text, random) for text in texts[wrong]] for key, f in OF_TEXTS.items()
                }
                client.correct_texts(name, texts[wrong], labels[wrong])
                classify: Any = client.classify_texts
                after = classify(name, texts[others])
            else:
                copies = {key: encode_samples(encoding, group) for key, group in copies.items()}
                client.correct(name, vectors[wrong], labels[wrong])
                classify, after = client.classify, client.classify(name, vectors[others])
            _note_harm(figures[f"{kind}, at once"], before, after, labels[others])
            for moment in ("at once", "after training"):
                if moment == "after training":
                    client.train(name, _METHOD)
                for key, group in copies.items():
                    figures[f"{kind}, {moment}"][key].append(_accuracy(classify(name, group), labels[wrong]))
    _print(f"{len(wrong)} corrections on BANKING77, and {len(others):,} other rows", figures)


def on_photos(client: Client, data: Path) -> None:
    """A few photographs of every other class train a model. As many yield mistakes, and as many show the harm."""
    folders, name = sorted((data / "grocery" / "train").iterdir())[::2], "photos"
    labels = np.array([folder.name for folder in folders], object).repeat(_PHOTOS_A_CLASS)
    trained, asked, others = (
        [path.read_bytes() for folder in folders for path in sorted(folder.glob("*.jpg"))[part::3][:_PHOTOS_A_CLASS]]
        for part in range(3)
    )
    client.create_classifier(name, encoder="image; descriptions")
    client.register_classes(name, sorted(set(labels)))
    client.upload_images(name, trained, labels)
    client.train(name, _METHOD)
    wrong = np.flatnonzero(client.classify_images(name, asked).labels[:, 0] != labels)[:_PHOTO_CORRECTIONS]
    client.correct_images(name, [asked[row] for row in wrong], labels[wrong])
    figures: dict[str, list[float]] = defaultdict(list)
    for key, change in OF_PHOTOS.items():
        result = client.classify_images(name, [change(asked[row]) for row in wrong])
        figures[key].append(_accuracy(result, labels[wrong]))
    reached = client.classify_images(name, others).corrected
    figures["others reached"].append(0 if reached is None else int(reached.sum()))
    _print(f"{len(wrong)} corrections on the grocery photographs, and {len(others)} others", {"at once": figures})


def _accuracy(result: Classification, labels: NDArray[Any]) -> float:
    return 100 * float(np.mean(result.labels[:, 0] == labels))


def _note_harm(figures: dict[str, list[float]], before: NDArray[Any], after: Classification, labels: Any) -> None:
    reached = np.zeros(len(labels), bool) if after.corrected is None else after.corrected
    is_right = after.labels[:, 0] == labels
    figures["others reached"].append(int(reached.sum()))
    figures["mended"].append(int((reached & is_right & ~before).sum()))
    figures["broken"].append(int((reached & before & ~is_right).sum()))


def _print(title: str, figures: dict[str, dict[str, list[float]]]) -> None:
    harm = [key for key in ("others reached", "mended", "broken") if any(key in row for row in figures.values())]
    keys = [*(key for key in next(iter(figures.values())) if key not in harm), *harm]
    print_table(
        title, ["", *keys], ([name, *(summary(row.get(key, ())) for key in keys)] for name, row in figures.items())
    )
