"""Sends a data set to a server. Sending it twice changes nothing."""

from contextlib import suppress
from typing import Any

import grpc
import numpy as np

from zslapi.fields import reworded
from zslclient.arguments import OnStage
from zslclient.client import Client
from zslclient.embedding import local, preparing, routing
from zslclient.errors import ZslError, rewording
from zslclient.results import Classifier, UploadCount
from zslclient.transport import to_wire
from zslclient.transport.to_wire import Rows, Samples
from zslclient.workflows import registering
from zslclient.workflows.importing.draft import SPLITS, Draft
from zslclient.workflows.known_names import former_names
from zslclient.workflows.registering import Definitions
from zslclient.workflows.sample_files import cells_of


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
    client: Client, name: str, existing: Classifier | None, dataset: Draft, added: Definitions, on_stage: OnStage
) -> tuple[Classifier, int, list[str]]:
    """Return the classifier as it then stands, the number of rows stored, and the warnings."""
    classifier, warnings = (existing, []) if existing else _create(client, name, dataset, on_stage)
    try:
        registering.check_class_count(set(), dataset.class_names)
        # A new classifier has no encoder in the server only if the server has just failed to prepare one.
        rows, remarks = (routing.to_store if existing else routing.to_classify)(
            client, classifier, dataset.rows, on_stage
        )
        sent = _upload(client, client.get_classifier(name), dataset, rows, added, on_stage)
    except BaseException:
        if existing is None:
            with suppress(ZslError):
                client.delete_classifier(name)
        raise
    return client.get_classifier(name), sent, [*warnings, *remarks, *sent.warnings]


def _upload(
    client: Client, classifier: Classifier, dataset: Draft, rows: Rows, added: Definitions, on_stage: OnStage
) -> UploadCount:
    """One call stores the rows and the classes, so that whatever stops it leaves neither."""
    warnings: list[str] = []
    if added and former_names(client, classifier.name) is None:
        warnings, added = registering.add_in_steps(client, classifier, added).warnings, {}
    if not (added or any(map(len, dataset.lists.values()))):
        return UploadCount(0, warnings)
    changes, remarks = registering.as_changes(client, classifier, added)
    classes = [to_wire.new_class(change) for change in changes]
    wordings, order = dict(registering.by_name(changes)), np.concatenate([*dataset.lists.values()])
    if dataset.source is not None:
        wordings |= {**cells_of(dataset.source, "id", order), **cells_of(dataset.source, "label", order)}
    with rewording(wordings), on_stage("uploading") as on_progress:
        sent = client._upload(classifier.name, _samples(dataset, rows), "", on_progress, classes)
    named = [reworded(warning, wordings) for warning in sent.warnings]
    return UploadCount(sent, [*warnings, *remarks, *named])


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
    """Group the rows by split."""
    return [
        Samples(
            SPLITS[key],
            content,
            rows,
            dataset.label_names(key),
            [dataset.sample_ids[row] for row in rows.tolist()],
            test_unseen=key == "test_unseen",
        )
        for key, rows in dataset.lists.items()
    ]
