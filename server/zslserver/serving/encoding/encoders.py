"""The encoders that are in memory. Each is loaded from the database once, however many classifiers use it."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from time import monotonic

from zslencoders.encoder import Encoded, Encoder
from zslencoders.errors import DeviceError, PreparationError
from zslserver.errors import NewerModelError, RefusalError, UnavailableError
from zslserver.serving.budget import Budget
from zslserver.serving.encoding.batching import Batcher, result_of
from zslserver.serving.encoding.waiting import WaitingCalls
from zslserver.store import encoders
from zslserver.store.database import Database
from zslserver.values import Images, Purpose, Texts

log = logging.getLogger(__name__)

_BATCH_CHARACTERS = 4096
_LEAST_CHARACTERS = 64  # what a shorter text counts as
_DESCRIPTION_CHARACTERS = 512  # a batch is smaller, since an image-text model is slow to read even a short one
_GPU_BATCH_FACTOR = 16
_LABEL_LISTS = 32

_Image = tuple[bytes, str, int]  # a file, with the field and the index that an error should name


class ServedEncoder:
    def __init__(self, encoder: Encoder, device: str, threads: int) -> None:
        self.encoder, self.byte_count, self.used_at = encoder, encoder.byte_count, 0.0
        scale, threads = (1, threads) if device == "cpu" else (_GPU_BATCH_FACTOR, 2)
        self._texts = Batcher(encoder.encode_texts, _text_cost, scale * _BATCH_CHARACTERS, threads)
        self._images = Batcher(partial(_encode_images, encoder), lambda _: 1, scale, threads)
        # Changes of classes have a queue of their own, so that they never wait behind callers' labels.
        self.for_changes, self.for_callers = (
            Batcher(encoder.encode_descriptions, _text_cost, scale * _DESCRIPTION_CHARACTERS, threads) for _ in range(2)
        )
        self._label_lists: dict[tuple[str, ...], Encoded] = {}

    def encode_labels(self, labels: tuple[str, ...], is_wanted: Callable[[], bool]) -> Encoded:
        """The latest lists are remembered, since a caller tends to send the same one every time."""
        if (encoded := self._label_lists.get(labels)) is None:
            encoded = result_of(self.for_callers.submit(list(map(self.encoder.name_as_text, labels))), is_wanted)
        self._label_lists[labels] = encoded
        for oldest in list(self._label_lists)[:-_LABEL_LISTS]:
            self._label_lists.pop(oldest, None)
        return encoded

    def start(self, rows: Texts | Images, field: str, first_row: int) -> Future[Encoded]:
        if isinstance(rows, Texts):
            return self._texts.submit(rows.items)
        return self._images.submit([(file, field, row) for row, file in enumerate(rows.items, first_row)])


class LoadedEncoders:
    def __init__(self, database: Database, budget: Budget, device: str = "cpu", threads: int = 1) -> None:
        self._database, self._budget, self._device, self._threads = database, budget, device, threads
        self.waiting = WaitingCalls()
        self._served: dict[int, ServedEncoder] = {}
        self._uses: dict[tuple[int, str], int] = {}
        self._tried: set[int] = set()
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)
        budget.add_cache(self._served)

    def loaded(self, classifier_id: int, purpose: Purpose) -> ServedEncoder | None:
        """Return a classifier's encoder if it is in memory. This never waits."""
        if served := self._served.get(self._uses.get((classifier_id, purpose), 0)):
            served.used_at = monotonic()
        return served

    def load(self, classifier_id: int, purpose: Purpose, encoder_id: int) -> ServedEncoder:
        """Load an encoder that is ready, and remember that this classifier uses it."""
        served = self._load(encoder_id, monotonic())
        self._uses[classifier_id, purpose] = encoder_id
        return served

    def catch_up(self) -> None:
        """Load what classifiers use before a call needs it, while half the budget is free, and drop what none uses."""
        started = monotonic()
        with self._database.read() as session:
            self._uses = encoders.ready_uses(session)
        wanted = set(self._uses.values())
        for encoder_id, served in self._served.copy().items():
            if encoder_id not in wanted and served.used_at < started:
                self._served.pop(encoder_id, None)
        self._tried &= wanted
        for encoder_id in sorted(wanted - self._tried):
            if 2 * self._budget.used_bytes < self._budget.most_bytes:
                try:
                    self._load(encoder_id, used_at=0)
                except (RefusalError, OSError) as error:
                    log.error("encoder %d cannot be loaded: %s", encoder_id, error)
            self._tried.add(encoder_id)

    def _load(self, encoder_id: int, used_at: float) -> ServedEncoder:
        with self._locks[encoder_id]:
            if (served := self._served.get(encoder_id)) is None:
                served = ServedEncoder(self._read(encoder_id), self._device, self._threads)
            served.used_at = max(served.used_at, used_at)
            self._served[encoder_id] = served
        self._budget.enforce()
        return served

    def _read(self, encoder_id: int) -> Encoder:
        with self._database.read() as session:
            stored = encoders.get(session, encoder_id)
        assert stored.blob_id is not None
        with encoders.unpacked(self._database, stored.blob_id) as folder:
            return loaded_from(folder, self._device, f"the encoder {stored.model}")


def loaded_from(folder: Path, device: str, name: str) -> Encoder:
    try:
        return Encoder(folder, device)
    except DeviceError as error:
        raise UnavailableError(str(error)) from None
    except PreparationError as error:  # the checksums held, so these are the files that its worker wrote
        raise NewerModelError(f"{name} cannot be loaded: {error}") from None


def _text_cost(text: str) -> int:
    return max(len(text), _LEAST_CHARACTERS)


def _encode_images(encoder: Encoder, images: Sequence[_Image]) -> Encoded:
    _, field, first_row = images[0]  # an error that counts is from a batch of one call's images, which are in a row
    return encoder.encode_images([file for file, _, _ in images], field, first_row)
