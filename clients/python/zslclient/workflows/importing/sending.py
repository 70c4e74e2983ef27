"""Brings a data set, or a file of classes, to a server. Doing so twice changes nothing."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from zslapi.limits import MESSAGE_BYTES, MOST_CLASSES, MOST_CLASSES_A_CALL
from zslclient.calls.base import OnProgress
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.names import LONGEST_NAME
from zslclient.files.readers.dataset import LISTS, Dataset
from zslclient.files.readers.packs import read_pack
from zslclient.files.readers.rows import digest
from zslclient.files.readers.xlsa17 import read_xlsa17
from zslclient.results import Classifier, ImportSummary
from zslclient.transport.to_wire import Samples, float32

_SPLITS = {"trainval": "train", "test_seen": "test", "test_unseen": "test", "unlabeled": "unlabeled"}
_ENCODER_NOISE = 1e-5  # between two machines' vectors for one description


def import_dataset(
    client: Client, name: str, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
) -> ImportSummary:
    """Import a pack or an xlsa17 folder, creating the classifier if need be. The file is checked whole first."""
    dataset = read_dataset(Path(path))
    check_fit(client, existing_classifier(client, name), dataset)
    return send(client, name, dataset, on_progress)


def read_dataset(path: Path) -> Dataset:
    return read_xlsa17(path) if path.is_dir() else read_pack(path)


def existing_classifier(client: Client, name: str, needs_no_server: bool = False) -> Classifier | None:
    try:
        return client.get_classifier(name)
    except ZslError as error:
        if error.code == grpc.StatusCode.NOT_FOUND or (needs_no_server and error.code == grpc.StatusCode.UNAVAILABLE):
            return None
        raise


def check_fit(client: Client, existing: Classifier | None, dataset: Dataset) -> None:
    """Refuse what does not fit the classifier, before anything slow is done."""
    if not dataset.class_names:
        raise ZslError("there are no classes; add --classes, or give the samples labels")
    if existing is None:
        return
    for field, value in _shape(dataset).items():
        if getattr(existing, field) != value:
            raise ZslError(
                f"{existing.name!r} exists with {field} {getattr(existing, field)}, but the file has {value}; "
                "use another name"
            )
    refuse_changed(existing.name, new_and_changed(client, existing.name, dataset.classes, bool(dataset.encoder))[1])


def send(client: Client, name: str, dataset: Dataset, on_progress: OnProgress | None) -> ImportSummary:
    before = existing_classifier(client, name)
    if before is None:
        columns: dict[str, Any] = {"feature_names": dataset.feature_names, "attribute_names": dataset.attribute_names}
        client.create_classifier(name, **_shape(dataset), **columns, encoder=dataset.encoder)
    try:
        known = {entry.name for entry in client.list_classes(name)}
        _check_count(known, dataset.classes)
        _register(client, name, {own: prototype for own, prototype in dataset.classes.items() if own not in known})
        sent = client._upload(name, _samples(dataset), "", on_progress) if any(map(len, dataset.lists.values())) else 0
    except BaseException:
        if before is None:
            with suppress(ZslError):
                client.delete_classifier(name)
        raise
    done, after = summary(name, dataset), client.get_classifier(name)
    if (earlier := after.train_count + after.test_count - sent + done.unlabeled_rows) > 0:
        done.notes.append(
            f"Labelled rows from earlier uploads that stay: {earlier}. To start afresh, use another name."
        )
    return done


def new_and_changed(
    client: Client, name: str, prototypes: Mapping[str, NDArray[Any]], encoded: bool = False
) -> tuple[list[str], list[str]]:
    """The classes that the classifier lacks, and those that it has with another prototype."""
    names = {entry.name for entry in client.list_classes(name)}
    _check_count(names, prototypes)
    if names.isdisjoint(prototypes):  # the usual case, which need not download every prototype
        return list(prototypes), []
    known = {entry.name: entry.prototype for entry in client.list_classes(name, with_prototypes=True)}

    def differs(own: str) -> bool:
        given, tolerance = float32(prototypes[own]), _ENCODER_NOISE if encoded else 0
        return len(given) != len(known[own]) or not np.allclose(known[own], given, rtol=0, atol=tolerance)

    return [own for own in prototypes if own not in known], [own for own in prototypes if own in known and differs(own)]


def refuse_changed(name: str, changed: Sequence[str]) -> None:
    if changed:
        raise ZslError(
            f"{name!r} already has a class {changed[0]!r}, with another prototype; "
            "rename it, leave it out, or use `zsl register --replace`",
            grpc.StatusCode.ALREADY_EXISTS,
        )


def _check_count(known: set[str], more: Iterable[str]) -> None:
    if len(known.union(more)) > MOST_CLASSES:
        raise ZslError(
            f"a classifier holds at most {MOST_CLASSES} classes; put the rest in another",
            grpc.StatusCode.RESOURCE_EXHAUSTED,
        )


def _shape(dataset: Dataset) -> dict[str, Any]:
    widths = {"feature_width": dataset.features.shape[1], "prototype_width": dataset.prototypes.shape[1]}
    return widths | {"shared_space": dataset.shared_space}


def _register(client: Client, name: str, prototypes: Mapping[str, NDArray[Any]]) -> None:
    entries = list(prototypes.items())
    if entries:
        step = min(MESSAGE_BYTES // 2 // (4 * (len(entries[0][1]) + LONGEST_NAME)), MOST_CLASSES_A_CALL)
        for start in range(0, len(entries), step):
            client.register_classes(name, dict(entries[start : start + step]))


def _samples(dataset: Dataset) -> list[Samples]:
    """A pack's ids come from the features' digest and the row's number, so a second import replaces the first."""
    prefix = "" if dataset.ids else digest(dataset.features)
    return [
        Samples(
            _SPLITS[key],
            dataset.features,
            rows,
            [] if key == "unlabeled" else [dataset.class_names[label] for label in dataset.labels[rows].tolist()],
            [dataset.ids[row] if dataset.ids else f"{prefix}:{row}" for row in rows.tolist()],
            test_unseen=key == "test_unseen",
        )
        for key, rows in dataset.lists.items()
    ]


def summary(name: str, dataset: Dataset) -> ImportSummary:
    train, test_seen, test_unseen = (dataset.lists[key] for key in LISTS)
    tested_unseen, notes = dataset.labels[test_unseen], list(dataset.notes)
    seen = np.union1d(dataset.labels[train], np.setdiff1d(list(dataset.trained_before), tested_unseen))
    if not dataset.ids and (unlisted := len(dataset.features) - sum(map(len, dataset.lists.values()))):
        notes.append(f"Rows left out, being in none of the three lists: {unlisted}.")
    for classes, remark in (
        (np.intersect1d(tested_unseen, seen), "test_unseen that have training rows, and count as seen"),
        (np.setdiff1d(dataset.labels[test_seen], seen), "test_seen that have no training rows in this file"),
    ):
        if len(classes):
            notes.append(f"Classes of {remark}: {len(classes)}, such as {dataset.class_names[int(classes[0])]!r}.")
    return ImportSummary(
        classifier=name,
        feature_width=dataset.features.shape[1],
        prototype_width=dataset.prototypes.shape[1],
        seen_classes=len(seen),
        unseen_classes=len(dataset.class_names) - len(seen),
        train_rows=len(train),
        test_seen_rows=len(test_seen),
        test_unseen_rows=len(test_unseen),
        notes=notes,
        unlabeled_rows=len(dataset.lists.get("unlabeled", ())),
    )
