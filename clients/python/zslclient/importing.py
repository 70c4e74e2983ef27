"""Brings a data set, or a file of classes, to a server. Doing so twice changes nothing."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from zslapi.limits import MESSAGE_BYTES, MOST_CLASSES, MOST_CLASSES_A_CALL
from zslclient.calls.base import OnProgress
from zslclient.client import Client
from zslclient.encoding import Samples, float32
from zslclient.errors import ZslError
from zslclient.readers.dataset import Dataset
from zslclient.readers.names import LONGEST_NAME
from zslclient.readers.packs import read_pack
from zslclient.readers.rows import digest
from zslclient.readers.xlsa17 import read_xlsa17
from zslclient.results import Classifier, ImportSummary


def import_dataset(
    client: Client, name: str, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
) -> ImportSummary:
    """Import a pack or an xlsa17 folder, creating the classifier if need be. The file is checked whole first."""
    source = Path(path)
    dataset = read_xlsa17(source) if source.is_dir() else read_pack(source)
    created = _ensure_classifier(client, name, dataset)
    try:
        prototypes = dataset.classes
        new, changed = new_and_changed(client, name, prototypes)
        refuse_changed(name, changed)
        _register(client, name, {own: prototypes[own] for own in new})
        if any(map(len, dataset.lists.values())):
            client._upload(name, _samples(dataset), "", on_progress)
    except BaseException:
        if created:
            with suppress(ZslError):
                client.delete_classifier(name)
        raise
    return _summary(client.get_classifier(name), dataset)


def new_and_changed(client: Client, name: str, prototypes: Mapping[str, NDArray[Any]]) -> tuple[list[str], list[str]]:
    """The classes that the classifier lacks, and those that it has with another prototype."""
    names = {entry.name for entry in client.list_classes(name)}
    if len(names.union(prototypes)) > MOST_CLASSES:
        raise ZslError(
            f"a classifier holds at most {MOST_CLASSES} classes; put the rest in another",
            grpc.StatusCode.RESOURCE_EXHAUSTED,
        )
    if names.isdisjoint(prototypes):  # the usual case, which need not download every prototype
        return list(prototypes), []
    known = {entry.name: entry.prototype for entry in client.list_classes(name, with_prototypes=True)}
    changed = [own for own in prototypes if own in known and not np.array_equal(known[own], float32(prototypes[own]))]
    return [own for own in prototypes if own not in known], changed


def refuse_changed(name: str, changed: Sequence[str]) -> None:
    if changed:
        raise ZslError(
            f"{name!r} already has a class {changed[0]!r}, with another prototype; "
            "rename it, leave it out, or use `zsl register --replace`",
            grpc.StatusCode.ALREADY_EXISTS,
        )


def _ensure_classifier(client: Client, name: str, dataset: Dataset) -> bool:
    """True if it had to be created."""
    wanted = dataset.features.shape[1], dataset.prototypes.shape[1], dataset.shared_space
    try:
        client.create_classifier(name, *wanted[:2], shared_space=dataset.shared_space)
    except ZslError as error:
        if error.code != grpc.StatusCode.ALREADY_EXISTS:
            raise
    else:
        return True
    existing = client.get_classifier(name)
    for field, value in zip(("feature_width", "prototype_width", "shared_space"), wanted, strict=True):
        if getattr(existing, field) != value:
            raise ZslError(
                f"{name!r} exists with {field} {getattr(existing, field)}, but the file has {value}; use another name"
            )
    return False


def _register(client: Client, name: str, prototypes: Mapping[str, NDArray[Any]]) -> None:
    entries = list(prototypes.items())
    if entries:
        step = min(MESSAGE_BYTES // 2 // (4 * (len(entries[0][1]) + LONGEST_NAME)), MOST_CLASSES_A_CALL)
        for start in range(0, len(entries), step):
            client.register_classes(name, dict(entries[start : start + step]))


def _samples(dataset: Dataset) -> list[Samples]:
    """Ids come from the features' digest and the row's number, so a second import replaces the first."""
    prefix = digest(dataset.features)
    return [
        Samples(
            "train" if key == "trainval" else "test",
            dataset.features,
            rows,
            [dataset.class_names[label] for label in dataset.labels[rows].tolist()],
            [f"{prefix}:{row}" for row in rows.tolist()],
            test_unseen=key == "test_unseen",
        )
        for key, rows in dataset.lists.items()
    ]


def _summary(classifier: Classifier, dataset: Dataset) -> ImportSummary:
    train, test_seen, test_unseen = (dataset.lists[key] for key in ("trainval", "test_seen", "test_unseen"))
    seen = np.unique(dataset.labels[train])
    listed, notes = len(train) + len(test_seen) + len(test_unseen), []
    if unlisted := len(dataset.features) - listed:
        notes.append(f"Rows left out, being in none of the three lists: {unlisted}.")
    if (earlier := classifier.train_count + classifier.test_count - listed) > 0:
        notes.append(f"Labelled rows from earlier uploads that stay: {earlier}. To start afresh, use another name.")
    for classes, remark in (
        (np.intersect1d(dataset.labels[test_unseen], seen), "test_unseen that have training rows, and count as seen"),
        (np.setdiff1d(dataset.labels[test_seen], seen), "test_seen that have no training rows in this file"),
    ):
        if len(classes):
            notes.append(f"Classes of {remark}: {len(classes)}, such as {dataset.class_names[classes[0]]!r}.")
    return ImportSummary(
        classifier=classifier.name,
        feature_width=dataset.features.shape[1],
        prototype_width=dataset.prototypes.shape[1],
        seen_classes=len(seen),
        unseen_classes=len(dataset.class_names) - len(seen),
        train_rows=len(train),
        test_seen_rows=len(test_seen),
        test_unseen_rows=len(test_unseen),
        notes=notes,
    )
