"""Decides where a classifier's texts and images are encoded.

The server encodes them whenever it holds the encoder, which it always does unless release 0.3.0's way of encoding made
the classifier. That way needed no worker, and no network in the server, so it still runs here if it can.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from zslclient.arguments import OnProgress, OnStage, unwatched
from zslclient.client import Client
from zslclient.embedding import local, preparing
from zslclient.embedding.encoders import Encoders
from zslclient.errors import ZslError
from zslclient.files.spooling import spooled
from zslclient.results import Classifier
from zslclient.transport.raw_rows import RawRows
from zslclient.transport.to_wire import Rows
from zslencoders.encoder import Encoder

_PATIENCE_SECONDS = 30


def digest_for(classifier: Classifier, field: str) -> str:
    return classifier.description_encoder_digest if field == "descriptions" else classifier.sample_encoder_digest


def local_encoder(client: Client, classifier: Classifier, field: str) -> Encoder | None:
    """Return the encoder to run here, or None if the server is to encode."""
    model = Encoders.of(classifier).model_for(field)
    if digest_for(classifier, field):
        return None
    if (encoder := local.load(model)) is None:
        preparing.upload_recorded_folders(client, classifier, unwatched)
    return encoder


def vectors_of(
    client: Client, classifier: Classifier, rows: RawRows, on_progress: OnProgress | None = None
) -> tuple[NDArray[np.float32], list[str]]:
    """Return the rows' vectors, and the warnings."""
    if encoder := local_encoder(client, classifier, rows.field):
        return local.encode(encoder, rows, on_progress)
    warnings: list[str] = []

    def blocks() -> Iterator[NDArray[np.float32]]:
        for span in rows.spans():
            if on_progress is not None:
                on_progress(span.start, len(rows))
            vectors, remarks = client._encode(classifier.name, rows, span)
            warnings.extend(remarks)
            yield vectors

    width = classifier.prototype_width if rows.field == "descriptions" else classifier.feature_width
    return spooled(blocks(), width), warnings


def to_classify(client: Client, classifier: Classifier, rows: Rows, on_stage: OnStage) -> tuple[Rows, list[str]]:
    """Return the rows in a form that the server takes, and any warnings."""
    if not isinstance(rows, RawRows) or (encoder := local_encoder(client, classifier, rows.field)) is None:
        return rows, []
    rows.check()
    with on_stage("encoding") as on_progress:
        return local.encode(encoder, rows, on_progress)


def to_store(client: Client, classifier: Classifier, rows: Rows, on_stage: OnStage) -> tuple[Rows, list[str]]:
    """The same, but the server is asked first, since it keeps the content only of what it encodes."""
    if not isinstance(rows, RawRows) or not rows or classifier.sample_encoder_digest:
        return rows, []
    try:
        preparing.upload_recorded_folders(client, classifier, on_stage)
        with on_stage("preparing the encoder"):
            client.with_timeout(_PATIENCE_SECONDS)._encode(classifier.name, rows, range(1))
    except ZslError:
        sendable, warnings = to_classify(client, classifier, rows, on_stage)
        if not (isinstance(sendable, RawRows) or classifier.discard_content):
            warnings.append(f"the server has no encoder for {classifier.name!r} yet, so it kept only the rows' vectors")
        return sendable, warnings
    return rows, []
