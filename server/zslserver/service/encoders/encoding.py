"""Turns a call's texts, images and descriptions into vectors."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

from zslapi.limits import MOST_IMAGES_A_MESSAGE, MOST_TEXTS_A_MESSAGE
from zslencoders.checks import check_texts
from zslencoders.encoder import Encoded, Encoder
from zslencoders.pictures import check_images, stored_copy
from zslengine.arrays import Floats
from zslengine.errors import NotPossibleError
from zslserver.errors import LimitError
from zslserver.service.backend import Backend
from zslserver.service.encoders.finding import encoder_for
from zslserver.serving.encoding.batching import result_of
from zslserver.serving.encoding.encoders import ServedEncoder
from zslserver.store import classifiers
from zslserver.store.samples.contents import Content
from zslserver.values import Images, Purpose, Texts


class Warnings:
    """Collects what encoders could not read, over all the pieces of a call."""

    def __init__(self) -> None:
        self._flags: dict[tuple[Encoder, str], bytearray] = {}

    def add(self, served: ServedEncoder, field: str, encoded: Encoded, first_row: int = 0) -> Floats:
        """Note the rows' flags, and return their vectors."""
        flags = self._flags.setdefault((served.encoder, field), bytearray())
        flags += bytes(max(first_row - len(flags), 0))
        flags[first_row:] = encoded.flags.tobytes()
        return encoded.vectors

    def sentences(self) -> list[str]:
        return [
            sentence
            for (encoder, field), flags in self._flags.items()
            for sentence in encoder.warnings(np.frombuffer(bytes(flags), np.uint8), field)
        ]


def field_of(rows: Texts | Images, prefix: str = "") -> str:
    return prefix + ("texts" if isinstance(rows, Texts) else "images")


def check_rows(rows: Texts | Images, field: str, first_row: int = 0) -> None:
    """Refuse what can be refused before any encoding."""
    most = MOST_TEXTS_A_MESSAGE if isinstance(rows, Texts) else MOST_IMAGES_A_MESSAGE
    if len(rows) > most:
        raise LimitError(f"{field} has {len(rows)} items; send at most {most} at a time")
    if isinstance(rows, Texts):
        check_texts(rows.items, field, first_row)
    else:
        check_images(rows.items, field, first_row)


def start_encoding(served: ServedEncoder, rows: Texts | Images, field: str, first_row: int = 0) -> Future[Encoded]:
    takes = "texts" if served.encoder.kind == "text" else "images"
    if takes != field_of(rows):
        raise NotPossibleError(f"{field} is set, but this classifier encodes {takes}; give those, or features")
    return served.start(rows, field, first_row)


def encode_rows(
    backend: Backend,
    classifier_id: int,
    rows: Texts | Images,
    warnings: Warnings,
    prefix: str = "",
    first_row: int = 0,
    is_wanted: Callable[[], bool] = lambda: True,
    tuned: ServedEncoder | None = None,
) -> Floats:
    """`prefix` and `first_row` place the rows in the request, for messages. `tuned` is a version's own encoder."""
    check_rows(rows, field := field_of(rows, prefix), first_row)
    served = tuned or encoder_for(backend, classifier_id, Purpose.SAMPLES)
    if not len(rows):
        return np.empty((0, served.encoder.width), np.float32)
    return warnings.add(served, field, result_of(start_encoding(served, rows, field, first_row), is_wanted), first_row)


def encode(
    backend: Backend, name: str, items: Texts | Images, purpose: Purpose, is_wanted: Callable[[], bool]
) -> tuple[Floats, list[str]]:
    """Return the vectors of samples or of descriptions, and any warnings."""
    warnings = Warnings()
    with backend.database.read() as session:
        classifier_id = classifiers.named(session, name).id
    with backend.encoders.waiting.place_for(classifier_id):
        if purpose == Purpose.SAMPLES or isinstance(items, Images):
            vectors = encode_rows(backend, classifier_id, items, warnings, is_wanted=is_wanted)
        else:
            check_rows(items, purpose)
            served = encoder_for(backend, classifier_id, purpose)
            vectors = warnings.add(served, purpose, result_of(served.for_callers.submit(items.items), is_wanted))
    return vectors, warnings.sentences()


def contents_of(rows: Texts | Images) -> Sequence[Content]:
    """What is kept of these rows beside their vectors."""
    if isinstance(rows, Texts):
        return [Content(False, text.encode()) for text in rows.items]
    return [Content(True, stored_copy(file)) for file in rows.items]
