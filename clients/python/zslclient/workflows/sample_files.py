"""Stores or classifies the samples in a file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np

from zslapi.fields import Wordings
from zslclient.arguments import ClassChange, OnStage, Scope
from zslclient.client import Client
from zslclient.embedding import preparing, routing
from zslclient.embedding.encoders import Encoders
from zslclient.errors import ZslError, numbered, rewording
from zslclient.files.readers.rows import read_rows_and_ids, read_rows_to_upload
from zslclient.files.readers.samples import SampleFile, ids_of, is_array_file, read_samples
from zslclient.files.tables.layout import Layout
from zslclient.results import Classification, Classifier, ClassUpdate, Corrected
from zslclient.transport import to_wire
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.retrying import new_request_id
from zslclient.transport.to_wire import Rows, Samples


class Upload(NamedTuple):
    ids: list[str]
    skipped: list[str]
    version: int
    notes: list[str]


def upload_file(client: Client, name: str, path: Path, label: str | None, layout: Layout, on_stage: OnStage) -> Upload:
    """Store the rows as examples of the class `label`, or else as unlabelled samples."""
    notes: list[str] = []
    rows: Rows
    if is_array_file(path):
        rows, ids = read_rows_to_upload(path)
        samples = SampleFile(path, rows)
    else:
        classifier = client.get_classifier(name)
        samples = _read(classifier, path, layout)
        rows, warnings = routing.to_store(client, classifier, rows_in(samples), on_stage)
        ids, notes = ids_of(samples), _as_notes(warnings)
        if label is None and any(samples.labels):
            notes.append("The file's own labels were not used; `zsl import` takes them.")
    if label is not None:
        with rewording(cells_of(samples, "id")):
            update = _add_examples(client, name, label, rows, ids, on_stage)
        return Upload(ids, [], update.version, [*notes, *_as_notes(update.warnings), *update.notes])
    # Uploading labelled samples again would take their labels away.
    labelled = {sample.id for split in ("train", "test") for sample in client.list_samples(name, split=split)}
    kept = np.flatnonzero([sample_id not in labelled for sample_id in ids])
    if skipped := [sample_id for sample_id in ids if sample_id in labelled]:
        notes.append(f"Already labelled, and left as they are: {len(skipped)}.")
    if ids := [ids[row] for row in kept]:
        with rewording(cells_of(samples, "id", kept)), on_stage("uploading") as on_progress:
            notes += _as_notes(
                client._upload(name, [Samples("unlabeled", rows, kept, [], ids)], "", on_progress).warnings
            )
    return Upload(ids, skipped, client.get_classifier(name).live_version, notes)


def classify_file(
    client: Client,
    name: str,
    source: Path | Sequence[str],
    layout: Layout,
    on_stage: OnStage,
    top_k: int,
    scope: Scope,
    **options: Any,
) -> tuple[Classification, list[str], bool]:
    """Classify a file's samples, or some texts. Return the result, the file's ids, and whether any were encoded."""
    given: Rows
    rows: Rows
    if options["labels"]:  # only the server encodes them
        preparing.upload_recorded_folders(client, client.get_classifier(name), on_stage)
    if isinstance(source, Path) and is_array_file(source):
        given, ids = read_rows_and_ids(source, to_store=False)
        rows, warnings = given, list[str]()
    else:
        classifier = client.get_classifier(name)
        if isinstance(source, Path):
            if Encoders.of(classifier).sample_kind == "text" and not (source.suffix or os.path.exists(source)):
                raise ZslError(f"{source}: there is no such file; to classify those words, put --text before them")
            samples = _read(classifier, source, layout)
            given, ids = rows_in(samples), samples.ids
        else:
            given, ids = _typed_texts(classifier, source), []
        rows, warnings = routing.to_classify(client, classifier, given, on_stage)
    try:
        with on_stage("classifying") as on_progress:
            result = client._classify(name, rows, top_k, to_wire.classify_fields(scope, **options), on_progress)
    except ZslError as error:
        # The width is fetched only after a refusal, since that needs the database, which classifying does not.
        refused = error.code == grpc.StatusCode.INVALID_ARGUMENT
        if (
            refused
            and isinstance(given, np.ndarray)
            and given.shape[1] != len(given) == client.get_classifier(name).feature_width
        ):
            fault = f"features has shape {given.shape}, but {name!r} takes rows of {len(given)}"
            raise ZslError(f"{source}: {fault}; transpose it") from None
        raise
    return replace(result, warnings=[*warnings, *result.warnings]), ids, isinstance(given, RawRows)


def correct_file(
    client: Client, name: str, source: Path | Sequence[str], label: str | None, layout: Layout, on_stage: OnStage
) -> Corrected:
    """Correct a file's samples, or some texts, to the class `label` or else to the file's own labels."""
    classifier, labels = client.get_classifier(name), list[str]()
    given: Rows
    cells: Wordings = {}
    if not isinstance(source, Path):
        given = _typed_texts(classifier, source)
    elif is_array_file(source):
        given = read_rows_and_ids(source, to_store=False)[0]
    else:
        samples = _read(classifier, source, layout)
        given, labels = rows_in(samples), samples.labels
        cells = cells_of(samples, "label") if label is None else {}
        if label is None and any(labels) and not all(labels):
            raise ZslError(f"{source}: {samples.place(labels.index(''))} has no label; fill it in, or remove the row")
    if label is None and not any(labels):
        raise ZslError("the right class is not given; add --label CLASS")
    rows, warnings = routing.to_store(client, classifier, given, on_stage)
    with rewording(cells):
        done = client._correct(name, rows, labels if label is None else label)
    return replace(done, warnings=[*warnings, *done.warnings])


def rows_in(samples: SampleFile) -> Rows:
    """Texts and images know their places in the file, so that a message can name them."""
    if not isinstance(samples.content, list):
        return samples.content
    if "image" in samples.roles:
        return RawRows.of_images(samples.content)
    places = [f"{samples.place(row)} of {samples.path.name}" for row in range(len(samples.content))]
    return RawRows.of_texts(samples.content, places=places)


def cells_of(samples: SampleFile, column: str, sent: np.ndarray | None = None) -> Wordings:
    """Name the cell of each id, or each label. `sent` has the samples' positions, unless all were sent in order."""

    def cell(index: int) -> str:
        return f"{samples.path}: the {column} in {samples.place(index if sent is None else int(sent[index]))}"

    return dict.fromkeys((f"{column}s[]", f"example_{column}s[]"), cell)


def _add_examples(client: Client, name: str, label: str, rows: Rows, ids: list[str], on_stage: OnStage) -> ClassUpdate:
    if not isinstance(rows, RawRows):
        return client.add_examples(name, label, rows, ids=ids)
    warnings = None
    if len(rows.spans()) > 1:
        client = client.with_undo_group(new_request_id())
        # They may not fit in one message, so an upload stores them. Sending the last again then updates the class.
        with on_stage("uploading") as on_progress:
            samples = Samples("train", rows, np.arange(len(rows)), [label] * len(rows), ids)
            warnings = client._upload(name, [samples], "", on_progress).warnings
        rows, ids = rows[[-1]], ids[-1:]
    examples: dict[str, Any] = {f"example_{rows.field}": rows.items}
    with rows.naming_places():
        update = client.change_classes(name, [ClassChange(label, example_ids=ids, **examples)])
    return replace(update, warnings=list(map(rows.with_places, update.warnings)) if warnings is None else warnings)


def _typed_texts(classifier: Classifier, texts: Sequence[str]) -> RawRows:
    if (kind := Encoders.of(classifier).sample_kind) == "image":
        raise ZslError(f"{classifier.name!r} classifies images, and has no encoder for text; give an image or a folder")
    if kind != "text":
        raise ZslError(f"{classifier.name!r} has no encoder for text; give a file, or import with --encoder text")
    if not all(map(str.strip, texts)):
        raise ZslError("--text is empty; give some words")
    return RawRows.of_texts(texts, places=[*map(numbered("--text", len(texts)), range(len(texts)))])


def _read(classifier: Classifier, path: Path, layout: Layout) -> SampleFile:
    # A column of splits is ignored, so that the file which was imported can be classified as it is.
    if "split" not in map(str.lower, classifier.feature_names):
        layout = replace(layout, ignored=[*layout.ignored, "split"])
    return read_samples(path, layout, [Encoders.of(classifier).sample_kind], classifier.feature_names)


def _as_notes(warnings: Sequence[str]) -> list[str]:
    return [f"Warning: {warning}." for warning in warnings]
