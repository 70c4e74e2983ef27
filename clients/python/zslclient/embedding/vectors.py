"""The SDK's two functions that return vectors. They take no client, so they connect by themselves."""

import os
import warnings
from collections.abc import Iterable

import grpc
import numpy as np
from numpy.typing import NDArray

from zslclient.arguments import FilePath, OnProgress, texts
from zslclient.calls.checking import checked
from zslclient.client import Client
from zslclient.embedding import local, routing
from zslclient.embedding.encoders import Encoders
from zslclient.errors import ZslError
from zslclient.results import Classifier
from zslclient.transport import origins
from zslclient.transport.raw_rows import RawRows


@checked
def encode_samples(
    classifier: Classifier, items: Iterable[FilePath], *, on_progress: OnProgress | None = None
) -> NDArray[np.float32]:
    """Return the features of texts, or of image files, from the encoder that a `Classifier` records.

    The server that the classifier came from encodes them, even if its client is closed. What the encoder could not read
    becomes a Python warning.
    """
    if not isinstance(items, str):
        items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    is_image = Encoders.of(classifier).sample_kind == "image"
    rows = (RawRows.of_images if is_image else RawRows.of_texts)(texts(items, "items"))
    return _encode(classifier, rows, on_progress)


@checked
def encode_descriptions(classifier: Classifier, descriptions: Iterable[str]) -> NDArray[np.float32]:
    """Return a prototype for each description, in the same way."""
    return _encode(classifier, RawRows.of_texts(descriptions, "descriptions"), None)


def _encode(classifier: Classifier, rows: RawRows, on_progress: OnProgress | None) -> NDArray[np.float32]:
    model, digest = Encoders.of(classifier).model_for(rows.field), routing.digest_for(classifier, rows.field)
    try:
        with Client._connected(origins.endpoint_of(classifier)) as client:
            if digest and routing.digest_for(client.get_classifier(classifier.name), rows.field) != digest:
                fault = f"{classifier.name!r} has been replaced by a classifier with another encoder; fetch it again"
                raise ZslError(fault, grpc.StatusCode.NOT_FOUND)
            vectors, remarks = routing.vectors_of(client, classifier, rows, on_progress)
    except ZslError as error:
        # Release 0.3.0 needed no server, and took any text. The digest proves that an encoder here is the same one.
        is_unreadable = rows.field == "images" or "surrogate" in str(error)
        if not digest or (is_unreadable and error.code == grpc.StatusCode.INVALID_ARGUMENT):
            raise
        candidates = (local.load(model, legacy) for legacy in (True, False))
        if (encoder := next((found for found in candidates if found and found.digest == digest), None)) is None:
            raise
        vectors, remarks = local.encode(encoder, rows, on_progress)
    for remark in remarks:
        warnings.warn(remark, stacklevel=4)
    return vectors
