"""Sends a data set to a server, and summarises it. Sending it twice changes nothing."""

from contextlib import suppress
from typing import Any

import grpc
import numpy as np

from zslapi.limits import MESSAGE_BYTES, MOST_CLASSES_A_CALL
from zslapi.names import LONGEST_NAME
from zslclient.arguments import OnProgress
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.readers.dataset import LISTS, Dataset
from zslclient.files.readers.rows import digest
from zslclient.results import Classifier, ImportSummary
from zslclient.transport.to_wire import Samples
from zslclient.workflows.registering import check_class_count, new_and_changed, refuse_changed

_SPLITS = {"trainval": "train", "test_seen": "test", "test_unseen": "test", "unlabeled": "unlabeled"}


def existing_classifier(client: Client, name: str, dry_run: bool = False) -> Classifier | None:
    try:
        return client.get_classifier(name)
    except ZslError as error:
        if error.code == grpc.StatusCode.NOT_FOUND or (dry_run and error.code == grpc.StatusCode.UNAVAILABLE):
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
        _register_missing(client, name, dataset)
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


def _shape(dataset: Dataset) -> dict[str, Any]:
    widths = {"feature_width": dataset.features.shape[1], "prototype_width": dataset.prototypes.shape[1]}
    return widths | {"shared_space": dataset.shared_space}


def _register_missing(client: Client, name: str, dataset: Dataset) -> None:
    known = {entry.name for entry in client.list_classes(name)}
    check_class_count(known, dataset.classes)
    missing = [(label, prototype) for label, prototype in dataset.classes.items() if label not in known]
    step = min(MESSAGE_BYTES // 2 // (4 * (dataset.prototypes.shape[1] + LONGEST_NAME)), MOST_CLASSES_A_CALL)
    for start in range(0, len(missing), step):
        client.register_classes(name, dict(missing[start : start + step]))


def _samples(dataset: Dataset) -> list[Samples]:
    """Group the rows by split. A pack's ids come from a digest and the row numbers, so a second import replaces it."""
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
