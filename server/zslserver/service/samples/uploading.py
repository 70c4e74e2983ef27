"""An upload: each chunk is committed alone, and one small last transaction makes them all visible."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from sqlalchemy.orm import Session

from zslapi.limits import MOST_SAMPLES
from zslengine.arrays import Floats
from zslengine.checks import checked_matrix, quoted
from zslengine.errors import InvalidInputError
from zslserver.errors import AbortedError, LimitError
from zslserver.service.backend import Backend
from zslserver.service.classes.editing import ClassChange
from zslserver.service.classes.labels import Labels
from zslserver.service.encoders.encoding import Warnings, contents_of, encode_rows
from zslserver.service.samples.new_classes import NewClasses
from zslserver.store import blobs, classes, classifiers, undo_steps
from zslserver.store.requests import earlier_outcome, is_used, write_once
from zslserver.store.samples import batches, contents, sample_ids
from zslserver.store.samples.contents import Content
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Json
from zslserver.values import NO_CLASS, NO_KEY, Images, RequestKey, Rows, Split, Texts


@dataclass(frozen=True)
class Block:
    split: Split
    rows: Rows
    labels: Sequence[str]
    ids: Sequence[str]
    test_unseen: bool


@dataclass(frozen=True)
class UploadPart:
    classifier: str  # only the first part needs to name it
    key: RequestKey  # the upload's request id, and this part's fingerprint
    block: Block | None
    finish: bool
    classes: Sequence[ClassChange] = ()
    undo_group: str = ""  # only the first part's counts


def upload_samples(
    backend: Backend, parts: Iterator[UploadPart], is_wanted: Callable[[], bool]
) -> tuple[int, list[str]]:
    """Store every part or none. Return the number of samples, and any warnings."""
    part: UploadPart | None
    part, fingerprint = next(parts, UploadPart("", NO_KEY, None, False)), hashlib.sha256()
    first = replace(part, block=None, classes=())
    with backend.database.read() as session:
        # A retry needs only its fingerprint, and its labels may no longer be classes.
        is_retry = is_used(session, first.key.request_id)
    with closing(_Upload(backend, first.classifier, is_wanted)) as upload:
        while part is not None:
            if part.classifier not in ("", first.classifier):
                raise InvalidInputError(
                    f"classifier changes to {quoted(part.classifier)} in mid-stream; upload to one at a time"
                )
            fingerprint.update(part.key.fingerprint)
            if not is_retry:
                upload.add(part.classes, part.block)
            is_last = part.finish
            del part  # or an idle upload would keep its last message
            part = next(parts, None)
            if is_last:
                if part is not None:  # its rows would be dropped unnoticed
                    raise InvalidInputError("a message came after finish, so nothing was stored; set it only once")
                outcome = upload.finish(RequestKey(first.key.request_id, fingerprint.digest()), first.undo_group)
                backend.registry.catch_up(first.classifier)  # it may have made or replaced corrections
                return outcome["sample_count"], outcome.get("warnings", [])
    raise InvalidInputError("the upload ended unfinished, so nothing was stored; set finish on the last message")


class _Upload:
    """Closing it before `finish` stores nothing. Rows in errors count from the upload's start."""

    def __init__(self, backend: Backend, classifier_name: str, is_wanted: Callable[[], bool]) -> None:
        self._backend, self._database, self._is_wanted = backend, backend.database, is_wanted
        self._warnings = Warnings()
        with self._database.write() as session:
            self._classifier = classifier = classifiers.named(session, classifier_name)
            self._batch = batches.begin(session, classifier, blobs.create(session))
        self._labels, self._new_classes = Labels(), NewClasses(backend, classifier, is_wanted)
        self._counts: Counter[str] = Counter()
        self._waiting_rows: list[Json] = []
        self._waiting_bytes = bytearray()

    def close(self) -> None:
        blobs.discard_unless_kept(self._database, self._batch.blob_id)

    def add(self, new_classes: Sequence[ClassChange], block: Block | None) -> None:
        self._new_classes.add(new_classes)
        if block is not None:
            self._add_block(block)

    def _add_block(self, block: Block) -> None:
        first_row = self._counts.total()
        if first_row + len(block.rows) > MOST_SAMPLES:
            raise LimitError(f"the upload has more than {MOST_SAMPLES} rows, which no classifier holds; send fewer")
        _check_shape(block, first_row)
        self._look_up(block.labels, first_row)
        features = self._features(block.rows, first_row)
        for offset, row in enumerate(features):
            position = first_row + offset
            if block.ids:
                sample_ids.check_new(block.ids[offset], f"samples.ids row {position}")
            self._waiting_bytes += row.astype("<f4", copy=False).tobytes()
            sample_id = block.ids[offset] if block.ids else ""
            class_id = self._labels.ids[block.labels[offset]] if block.labels else None
            self._waiting_rows.append(
                batches.sample_row(self._batch, position, sample_id, block.split, class_id, block.test_unseen)
            )
            if len(self._waiting_rows) == self._batch.chunk_rows:
                self._write_chunk()
        self._counts[block.split.value] += len(features)

    def finish(self, key: RequestKey, undo_group: str) -> Json:
        with self._database.read() as session:
            if outcome := earlier_outcome(session, key):
                return outcome
        self._new_classes.close()
        if not (self._counts.total() or self._new_classes.ids):
            raise InvalidInputError("the upload has no samples; send at least one row")
        if self._waiting_rows:
            self._write_chunk()
        with self._database.read() as session:
            snapshot = Snapshot.of(classifiers.by_id(session, self._classifier.id))
            replaced = snapshot.replaced_by(session, self._batch.id)

        def store(session: Session, classifier: Classifier, start: undo_steps.Start) -> Json:
            latest = Snapshot.of(classifier)
            self._check_classes_remain(session, classifier)
            lost = replaced if latest.revision == snapshot.revision else latest.replaced_by(session, self._batch.id)
            if self._counts.total():
                batches.make_visible(session, classifier, self._batch, self._counts, lost)
            undo_steps.record(session, classifier, start, undo_group, self._new_classes.ids.values(), is_import=True)
            warnings = [*self._warnings.sentences(), *self._labels.warnings(), *self._new_classes.warnings]
            return {"sample_count": self._counts.total(), "warnings": warnings}

        def store_alone(session: Session) -> Json:
            classifier = classifiers.by_id(session, self._classifier.id, lock=True)
            return store(session, classifier, undo_steps.Start.of(classifier))

        if self._new_classes.ids:
            return self._new_classes.commit(key, store)
        return write_once(self._database, key, store_alone)

    def _features(self, rows: Rows, first_row: int) -> Floats:
        """Texts and images are encoded, and stored beside the batch until it becomes visible."""
        classifier = self._classifier
        if not isinstance(rows, Texts | Images):
            return checked_matrix(rows, "samples.features", classifier.feature_width, first_row)
        features = encode_rows(
            self._backend, classifier.id, rows, self._warnings, "samples.", first_row, self._is_wanted
        )
        if not classifier.discard_content:
            self._write_contents(contents_of(rows), first_row)
        return features

    def _write_contents(self, kept: Sequence[Content], first_row: int) -> None:
        ends = accumulate(len(content.data) for content in kept)
        numbered = zip(ends, enumerate(kept, first_row), strict=True)
        for _, piece in groupby(numbered, lambda item: item[0] // blobs.CHUNK_BYTES):
            with self._database.write_piece() as session:
                classifiers.by_id(session, self._classifier.id)  # stop if it has been deleted
                blobs.renew(session, self._batch.blob_id)
                contents.add(session, self._batch.id, [content for _, content in piece])

    def _look_up(self, labels: Sequence[str], first_row: int) -> None:
        self._new_classes.close()
        self._labels.ids |= self._new_classes.ids_of(labels)
        places: dict[str, str] = {}
        for row, label in enumerate(labels, first_row):
            if label not in self._labels.ids and label not in places:
                places[label] = f"samples.labels row {row}"
        if places:
            with self._database.read() as session:
                self._labels.look_up(session, classifiers.by_id(session, self._classifier.id), places)

    def _check_classes_remain(self, session: Session, classifier: Classifier) -> None:
        """A merge moves only the samples that it can see, and would leave these behind."""
        if classifier.class_revision != self._classifier.class_revision:
            used = {class_id: label for label, class_id in self._labels.ids.items() if class_id != NO_CLASS}
            remaining = classes.current(session, classifier.id, ClassDefinition.class_id, used)
            if removed := used.keys() - {row.class_id for row in remaining}:
                label = used[min(removed)]
                raise AbortedError(
                    f"class {label!r} was removed during the upload; mend samples.labels, and start again"
                )

    def _write_chunk(self) -> None:
        self._check_ids_are_new()
        with self._database.write_piece() as session:
            classifiers.by_id(session, self._classifier.id)  # stop if it has been deleted
            blobs.append(session, self._batch.blob_id, bytes(self._waiting_bytes))
            batches.add_rows(session, self._waiting_rows)
        self._waiting_rows, self._waiting_bytes = [], bytearray()

    def _check_ids_are_new(self) -> None:
        named = [(row["sample_id"], row["position"]) for row in self._waiting_rows if row["sample_id"] is not None]
        with self._database.read() as session:
            first_use = batches.positions_of(session, self._batch, [sample_id for sample_id, _ in named])
        for sample_id, position in named:
            if first_use.setdefault(sample_id, position) != position:
                raise InvalidInputError(
                    f"samples.ids row {position} repeats {sample_id!r} from row {first_use[sample_id]}; "
                    "give each sample an id of its own"
                )


def _check_shape(block: Block, first_row: int) -> None:
    place, rows = f"in the block that starts at row {first_row}", len(block.rows)
    if block.split == Split.UNLABELED and block.labels:
        raise InvalidInputError(f"samples.labels is set {place}, whose split is unlabeled; use train or test")
    if block.split != Split.UNLABELED and len(block.labels) != rows:
        raise InvalidInputError(f"samples.labels has {len(block.labels)} labels {place}; give {rows}, one for each row")
    if len(block.ids) not in (0, rows):
        raise InvalidInputError(f"samples.ids has {len(block.ids)} ids {place}; give {rows}, or none")
    if block.test_unseen and block.split != Split.TEST:
        raise InvalidInputError(f"samples.test_unseen is set {place}; set it only for the split test")
