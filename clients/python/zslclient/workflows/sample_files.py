"""Stores or classifies the samples in a file, encoding them first if they are texts or images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np

from zslclient.arguments import OnStage
from zslclient.client import Client
from zslclient.embedding.encoders import Encoders, encode_samples
from zslclient.errors import ZslError
from zslclient.files.readers.rows import read_rows_and_ids, read_rows_to_upload
from zslclient.files.readers.samples import SampleFile, ids_of, is_array_file, read_samples
from zslclient.files.tables.layout import Layout
from zslclient.results import Classification, Classifier


class Upload(NamedTuple):
    ids: list[str]
    skipped: list[str]
    version: int
    notes: list[str]


def upload_file(client: Client, name: str, path: Path, label: str | None, layout: Layout, on_stage: OnStage) -> Upload:
    """Store the rows as examples of the class `label`, or else as unlabelled samples."""
    notes = []
    if is_array_file(path):
        rows, ids = read_rows_to_upload(path)
    else:
        samples, rows = _read_encoded(client.get_classifier(name), path, layout, on_stage)
        ids = ids_of(samples)
        if any(samples.labels):
            notes.append("The file's own labels were not used; `zsl import` takes them.")
    if label is not None:
        update = client.add_examples(name, label, rows, ids=ids)
        return Upload(ids, [], update.version, update.notes)
    # Uploading labelled samples again would take their labels away.
    labelled = {sample.id for split in ("train", "test") for sample in client.list_samples(name, split=split)}
    if skipped := [sample_id for sample_id in ids if sample_id in labelled]:
        kept = [row for row, sample_id in enumerate(ids) if sample_id not in labelled]
        rows, ids = rows[kept], [ids[row] for row in kept]
        notes.append(f"Already labelled, and left as they are: {len(skipped)}.")
    if ids:
        with on_stage("uploading") as on_progress:
            client.upload_samples(name, rows, ids=ids, on_progress=on_progress)
    return Upload(ids, skipped, client.get_classifier(name).live_version, notes)


def classify_file(
    client: Client, name: str, source: Path | Sequence[str], layout: Layout, on_stage: OnStage, **options: Any
) -> tuple[Classification, list[str]]:
    """Classify a file's samples, or some texts. Return the result, and the ids that the file gives."""
    if not isinstance(source, Path):
        rows, ids = _encoded_texts(client.get_classifier(name), source, on_stage), list[str]()
    elif is_array_file(source):
        rows, ids = read_rows_and_ids(source, to_store=False)
    else:
        samples, rows = _read_encoded(client.get_classifier(name), source, layout, on_stage)
        ids = samples.ids
    try:
        with on_stage("classifying") as on_progress:
            return client.classify(name, rows, on_progress=on_progress, **options), ids
    except ZslError as error:
        # The width is fetched only after a refusal, since that needs the database, which classifying does not.
        refused = error.code == grpc.StatusCode.INVALID_ARGUMENT and isinstance(source, Path)
        if refused and rows.shape[1] != len(rows) == client.get_classifier(name).feature_width:
            fault = f"features has shape {rows.shape}, but {name!r} takes rows of {len(rows)}"
            raise ZslError(f"{source}: {fault}; transpose it") from None
        raise


def _encoded_texts(classifier: Classifier, texts: Sequence[str], on_stage: OnStage) -> np.ndarray:
    if not Encoders.of(classifier).text:
        raise ZslError(f"{classifier.name!r} has no encoder for text; give a file, or import with --encoder text")
    if not all(map(str.strip, texts)):
        raise ZslError("--text is empty; give some words")
    with on_stage("encoding") as on_progress:
        return encode_samples(classifier, texts, on_progress=on_progress)


def _read_encoded(
    classifier: Classifier, path: Path, layout: Layout, on_stage: OnStage
) -> tuple[SampleFile, np.ndarray]:
    # A column of splits is ignored, so that the file which was imported can be classified as it is.
    if "split" not in map(str.lower, classifier.feature_names):
        layout = replace(layout, ignored=[*layout.ignored, "split"])
    samples = read_samples(path, layout, [Encoders.of(classifier).sample_kind], classifier.feature_names)
    if not isinstance(samples.content, list):
        return samples, samples.content
    with on_stage("encoding") as on_progress:
        return samples, encode_samples(classifier, samples.content, on_progress=on_progress)
