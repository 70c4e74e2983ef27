"""Turns labelled classes into unseen test classes, so that zero-shot accuracy can be measured on any data."""

import hashlib
from contextlib import suppress
from dataclasses import replace

import numpy as np

from zslclient.errors import ZslError
from zslclient.files.names import did_you_mean, listed_names
from zslclient.workflows.importing.draft import Draft
from zslclient.workflows.matching import NameMatcher

HoldOut = list[str] | float | str  # names, a share of the classes with training rows, or either as a flag's text
_SHOWN_NAMES = 10


def hold_out(dataset: Draft, choice: HoldOut) -> Draft:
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
    shown = ", ".join(names[:_SHOWN_NAMES]) + (", ..." if len(names) > _SHOWN_NAMES else "")
    notes = [f"Held out: {shown} ({len(names)} classes)."]
    if before := sorted(dataset.trained_before & set(held)):
        notes.append(f"Warning: {dataset.class_names[before[0]]!r} stays seen if earlier training rows of it remain.")
    return replace(dataset, lists=lists, notes=[*dataset.notes, *notes])


def _parsed(text: str, matcher: NameMatcher) -> float | list[str]:
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 < share < 1 and matcher.position(text) is None:
            return share
    return listed_names(text) or [text]


def _chosen(dataset: Draft, trained: list[int], choice: HoldOut) -> list[int]:
    names, matcher = dataset.class_names, NameMatcher(dataset.class_names)
    choice = _parsed(choice, matcher) if isinstance(choice, str) else choice
    if not isinstance(choice, list):
        if not 0 < choice < 1:
            raise ZslError(f"hold_out is {choice!r}; give a share between 0 and 1, or a list of names")
        if not trained:
            raise ZslError("--hold-out is a share of the classes with training rows, but there are none; give names")
        # Sorting by a hash of the name keeps the choice independent of the order of rows.
        shuffled = sorted(trained, key=lambda position: hashlib.sha256(names[position].encode()).digest())
        return shuffled[: max(round(choice * len(trained)), 1)]
    held = set()
    for name in choice:
        if (position := matcher.position(name)) is None:
            advice = "give names with commas between them, or a share such as 0.25"
            raise ZslError(f"--hold-out has {name!r:.300}, which is not a class; {did_you_mean(name, names)}{advice}")
        held.add(position)
    return list(held)
