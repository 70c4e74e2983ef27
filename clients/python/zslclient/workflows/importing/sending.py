"""Sends a data set to a server. Sending it twice changes nothing."""

from contextlib import suppress
from typing import Any

import grpc

from zslclient.arguments import OnStage
from zslclient.client import Client
from zslclient.embedding import local, preparing, routing
from zslclient.errors import ZslError
from zslclient.files.readers.rows import digest
from zslclient.results import Classifier, UploadCount
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.to_wire import Rows, Samples
from zslclient.workflows import registering
from zslclient.workflows.importing.draft import Draft

_SPLITS = {"trainval": "train", "test_seen": "test", "test_unseen": "test", "unlabeled": "unlabeled"}


def check_fit(client: Client, existing: Classifier | None, dataset: Draft) -> None:
    """Refuse what does not fit the classifier, before anything slow is done."""
    if not dataset.class_names:
        raise ZslError("there are no classes; add --classes, or give the samples labels")
    if dataset.raw is not None:
        dataset.raw.check()
    if existing is None:
        return
    if dataset.discard_content and not existing.discard_content:
        raise ZslError(f"{existing.name!r} exists, and keeps content; leave out --discard-content, or use another name")
    for field, value in _shape(dataset).items():
        if getattr(existing, field) != value and (value or field == "shared_space"):
            raise ZslError(
                f"{existing.name!r} exists with {field} {getattr(existing, field)}, but the file has {value}; "
                "use another name"
            )
    changed = registering.new_and_changed(client, existing, dataset.definitions, bool(dataset.encoders.models))[1]
    registering.refuse_changed(existing.name, changed)


def send(
    client: Client, name: str, existing: Classifier | None, dataset: Draft, on_stage: OnStage
) -> tuple[Classifier, int, list[str]]:
    """Return the classifier as it then stands, the number of rows stored, and the warnings."""
    classifier, warnings = (existing, []) if existing else _create(client, name, dataset, on_stage)
    try:
        known = {entry.name for entry in client.list_classes(name)}
        registering.check_class_count(known, dataset.definitions)
        missing = {label: given for label, given in dataset.definitions.items() if label not in known}
        # A new classifier has no encoder in the server only if the server has just failed to prepare one.
        rows, remarks = (routing.to_store if existing else routing.to_classify)(
            client, classifier, dataset.rows, on_stage
        )
        if existing and missing and isinstance(rows, RawRows) and rows.field == "images":
            # Only the server can decode an image, and a bad one must not leave the new classes behind.
            with on_stage("checking") as on_progress:
                routing.vectors_of(client, client.get_classifier(name), rows, on_progress)
        added, sent = registering.add_in_steps(client, client.get_classifier(name), missing), UploadCount(0)
        if any(map(len, dataset.lists.values())):
            with on_stage("uploading") as on_progress:
                sent = client._upload(name, _samples(dataset, rows), "", on_progress)
    except BaseException:
        if existing is None:
            with suppress(ZslError):
                client.delete_classifier(name)
        raise
    return client.get_classifier(name), sent, [*warnings, *remarks, *sent.warnings, *added.warnings]


def _create(client: Client, name: str, dataset: Draft, on_stage: OnStage) -> tuple[Classifier, list[str]]:
    options, encoders, warnings = _shape(dataset), dataset.encoders, []
    try:
        encoders = preparing.prepared(client, encoders, on_stage)
    except ZslError as error:
        # Release 0.3.0 imported with no worker, so its way of encoding stands in if it can run here.
        if error.code not in (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.UNIMPLEMENTED):
            raise
        for field, model in (("feature_width", encoders.samples), ("prototype_width", encoders.descriptions)):
            if model is not None:
                if (encoder := local.load(model)) is None:
                    raise
                options[field] = encoder.width
        warnings.append(f"this machine did the encoding, and the server kept only vectors, because {error}")
    options |= {"feature_names": dataset.feature_names, "attribute_names": dataset.attribute_names}
    options |= {"encoder": str(encoders), "discard_content": dataset.discard_content}
    return client.create_classifier(name, **options), warnings


def _shape(dataset: Draft) -> dict[str, Any]:
    """A width is 0 if an encoder sets it."""
    widths = {"feature_width": dataset.features.shape[1], "prototype_width": dataset.prototypes.shape[1]}
    return widths | {"shared_space": dataset.shared_space}


def _samples(dataset: Draft, content: Rows) -> list[Samples]:
    """Group the rows by split. A pack's ids come from a digest and the row numbers, so a second import replaces it."""
    prefix = "" if dataset.ids else digest(dataset.features)
    return [
        Samples(
            _SPLITS[key],
            content,
            rows,
            [] if key == "unlabeled" else [dataset.class_names[label] for label in dataset.labels[rows].tolist()],
            [dataset.ids[row] if dataset.ids else f"{prefix}:{row}" for row in rows.tolist()],
            test_unseen=key == "test_unseen",
        )
        for key, rows in dataset.lists.items()
    ]
