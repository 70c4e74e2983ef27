"""Runs an encoder in this process, as release 0.3.0 did. It needs the extra `text` or `image`."""

from collections.abc import Iterator
from functools import cache

import grpc
import numpy as np
from numpy.typing import NDArray

from zslclient.arguments import OnProgress
from zslclient.embedding.encoders import Model
from zslclient.errors import ZslError
from zslclient.files.spooling import spooled
from zslclient.transport.raw_rows import RawRows
from zslencoders.encoder import Encoder
from zslencoders.errors import EncoderError, PreparationError
from zslencoders.preparing import prepare

_ALL_CORES = 0
_BLOCK_IMAGES = 8
_BLOCK_TEXTS = 1024


def load(model: Model, legacy: bool = True) -> Encoder | None:
    """Return None if the extra is missing, or the model cannot be had here."""
    if model.is_uploaded or (legacy and model.kind == "image-text"):
        return None
    try:
        return _loaded(model, legacy)
    except PreparationError:
        return None


@cache
def _loaded(model: Model, legacy: bool) -> Encoder:
    return Encoder(prepare(model.kind, model.source, legacy=legacy), threads=_ALL_CORES)


def encode(encoder: Encoder, rows: RawRows, on_progress: OnProgress | None) -> tuple[NDArray[np.float32], list[str]]:
    """Return the vectors, and the warnings. As in that release, a text may be blank or of any length."""
    flags = np.zeros(len(rows), np.uint8)

    def blocks() -> Iterator[NDArray[np.float32]]:
        step = _BLOCK_IMAGES if rows.field == "images" else _BLOCK_TEXTS
        for span in (range(len(rows))[start : start + step] for start in range(0, len(rows), step)):
            if on_progress is not None:
                on_progress(span.start, len(rows))
            items = rows.read(span)
            if rows.field == "images":
                encoded = encoder.encode_images(items, first_row=span.start)
            else:
                encoded = encoder.encode_texts(items) if rows.field == "texts" else encoder.encode_descriptions(items)
            flags[span.start : span.stop] = encoded.flags
            yield encoded.vectors

    try:
        vectors = spooled(blocks(), encoder.width)
    except EncoderError as error:
        raise ZslError(rows.with_places(str(error)), grpc.StatusCode.INVALID_ARGUMENT) from None
    return vectors, list(map(rows.with_places, encoder.warnings(flags, rows.field)))
