"""Turns labelled classes into unseen test classes, so that zero-shot accuracy can be measured on any data."""

import hashlib
import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from zslclient.errors import ZslError
from zslclient.files.names import listed_names, nearest
from zslclient.files.readers.dataset import Dataset
from zslclient.workflows.importing.matching import Spellings

_SHOWN_NAMES = 10


def hold_out(dataset: Dataset, choice: str) -> Dataset:
    """`choice` is a line of names, or the share of the classes with training rows to take."""
    trained = np.unique(dataset.labels[dataset.lists["trainval"]]).tolist()
    held = _chosen(dataset, trained, choice)
    if not {*trained, *dataset.trained_before} - set(held):
        raise ZslError("--hold-out leaves no class to train on; hold out fewer")
    lists, moved = dict(dataset.lists), [dataset.lists["test_unseen"]]
    for key in ("trainval", "test_seen"):
        goes = np.isin(dataset.labels[lists[key]], held)
        moved.append(lists[key][goes])
        lists[key] = lists[key][~goes]
    lists["test_unseen"] = np.sort(np.concatenate(moved))
    names = [dataset.class_names[position] for position in sorted(held)]
    notes = [
        f"Held out: {', '.join(names[:_SHOWN_NAMES])}{', ...' * (len(names) > _SHOWN_NAMES)} ({len(names)} classes)."
    ]
    if before := sorted(dataset.trained_before & set(held)):
        notes.append(f"Warning: {dataset.class_names[before[0]]!r} stays seen if earlier training rows of it remain.")
    return replace(dataset, lists=lists, notes=[*dataset.notes, *notes])


def _chosen(dataset: Dataset, trained: list[int], choice: str) -> list[int]:
    names, spellings, share = dataset.class_names, Spellings(dataset.class_names), math.nan
    with suppress(ValueError):
        share = float(choice.removesuffix("%")) / (100 if choice.endswith("%") else 1)
    if 0 < share < 1 and spellings.position(choice) is None:
        if not trained:
            raise ZslError("--hold-out is a share of the classes with training rows, but there are none; give names")
        # By a hash of the name, so that the order of rows makes no difference.
        shuffled = sorted(trained, key=lambda position: hashlib.sha256(names[position].encode()).digest())
        return shuffled[: max(round(share * len(trained)), 1)]
    held = []
    for name in listed_names(choice) or [choice]:
        if (position := spellings.position(name)) is None:
            cure = "give names with commas between them, or a share such as 0.25"
            raise ZslError(f"--hold-out has {name!r:.300}, which is not a class; {nearest(name, names)}{cure}")
        held.append(position)
    return list(set(held))
