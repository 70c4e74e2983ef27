"""An upload: each chunk is committed alone, and one small last transaction makes them all visible."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import insert, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslengine.checks import check_name, checked_matrix, unknown_class
from zslengine.errors import InvalidInputError
from zslserver.store import blobs, classes, classifiers
from zslserver.store.database import Database
from zslserver.store.requests import RequestKey, write_once
from zslserver.store.samples import Snapshot
from zslserver.store.tables import Json, Sample, SampleBatch, Split

_MOST_CHUNK_ROWS = 1024
_RESERVED_PREFIX = "zsl:"  # so that the server can name the samples that came without an id


@dataclass(frozen=True)
class Block:
    split: Split
    features: Floats
    labels: Sequence[str]
    ids: Sequence[str]
    test_unseen: bool


class Upload:
    """Leaving the `with` block before `finish` stores nothing. Rows in errors count from the upload's start."""

    def __init__(self, database: Database, classifier_name: str) -> None:
        self._database = database
        with database.write() as session:
            self._classifier = classifier = classifiers.named(session, classifier_name)
            self._row_bytes = 4 * classifier.feature_width
            chunk_rows = min(blobs.CHUNK_BYTES // self._row_bytes, _MOST_CHUNK_ROWS)
            self._batch = SampleBatch(classifier_id=classifier.id, blob_id=blobs.create(session), chunk_rows=chunk_rows)
            session.add(self._batch)
        self._class_ids: dict[str, int] = {}
        self._counts: Counter[str] = Counter()
        self._waiting_rows: list[dict[str, Any]] = []
        self._waiting_bytes = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # If this fails too, the blob expires by itself.
        with suppress(SQLAlchemyError), self._database.write() as session:
            batch = session.get(SampleBatch, self._batch.id)
            if batch is not None and batch.revision is None:
                blobs.discard(session, batch.blob_id)

    def add(self, block: Block) -> None:
        first_row = self._counts.total()
        features = checked_matrix(block.features, "samples.features", self._classifier.feature_width, first_row)
        _check_shape(block, first_row)
        for offset, row in enumerate(features):
            position = first_row + offset
            if block.ids:
                _check_id(block.ids[offset], f"samples.ids row {position}")
            self._waiting_bytes += row.astype("<f4", copy=False).tobytes()
            self._waiting_rows.append(
                {
                    "batch_id": self._batch.id,
                    "position": position,
                    "classifier_id": self._classifier.id,
                    "sample_id": block.ids[offset] if block.ids else None,
                    "split": block.split.value,
                    "class_id": self._class_id(block.labels[offset], position) if block.labels else None,
                    "test_unseen": block.test_unseen,
                }
            )
            if len(self._waiting_rows) == self._batch.chunk_rows:
                self._write_chunk()
        self._counts[block.split.value] += len(features)

    def finish(self, key: RequestKey) -> int:
        if not self._counts.total():
            raise InvalidInputError("the upload has no samples; send at least one row")
        if self._waiting_rows:
            self._write_chunk()
        with self._database.read() as session:
            snapshot = Snapshot.of(classifiers.by_id(session, self._classifier.id))
            replaced = snapshot.replaced_by(session, self._batch.id)

        def publish(session: Session) -> Json:
            classifier = classifiers.by_id(session, self._classifier.id, lock=True)
            latest = Snapshot.of(classifier)
            lost = replaced if latest == snapshot else latest.replaced_by(session, self._batch.id)
            blobs.keep(session, self._batch.blob_id)
            classifier.sample_counts = dict(Counter(classifier.sample_counts) + self._counts - lost)
            classifier.sample_revision += 1
            session.get_one(SampleBatch, self._batch.id).revision = classifier.sample_revision
            return {"sample_count": self._counts.total()}

        return int(write_once(self._database, key, publish)["sample_count"])

    def _class_id(self, label: str, row: int) -> int:
        if label not in self._class_ids:  # it may have been registered since the last look
            with self._database.read() as session:
                classifier = classifiers.by_id(session, self._classifier.id)
                self._class_ids = classes.ids_by_name(session, classifier.id, classifier.class_revision)
            if label not in self._class_ids:
                raise unknown_class(label, self._class_ids, f"samples.labels row {row}")
        return self._class_ids[label]

    def _write_chunk(self) -> None:
        self._check_ids_are_new()
        with self._database.write_piece() as session:
            classifiers.by_id(session, self._classifier.id)  # stop if it has been deleted
            blobs.append(session, self._batch.blob_id, bytes(self._waiting_bytes))
            session.connection().execute(insert(Sample), self._waiting_rows)
        self._waiting_rows, self._waiting_bytes = [], bytearray()

    def _check_ids_are_new(self) -> None:
        named = [(row["sample_id"], row["position"]) for row in self._waiting_rows if row["sample_id"] is not None]
        query = select(Sample.sample_id, Sample.position, Sample.batch_id).filter_by(classifier_id=self._classifier.id)
        with self._database.read() as session:
            # Naming the batch in the query would tempt SQLite to scan it for every chunk.
            found = session.execute(query.where(Sample.sample_id.in_([sample_id for sample_id, _ in named])))
            first_use = {sample_id: position for sample_id, position, batch_id in found if batch_id == self._batch.id}
        for sample_id, position in named:
            if first_use.setdefault(sample_id, position) != position:
                raise InvalidInputError(
                    f"samples.ids row {position} repeats {sample_id!r} from row {first_use[sample_id]}; "
                    "give each sample an id of its own"
                )


def _check_id(sample_id: str, field: str) -> None:
    check_name(sample_id, field)
    if sample_id.startswith(_RESERVED_PREFIX):
        raise InvalidInputError(f"{field} is {sample_id!r}, but the prefix {_RESERVED_PREFIX!r} is reserved; change it")


def _check_shape(block: Block, first_row: int) -> None:
    place, rows = f"in the block that starts at row {first_row}", len(block.features)
    if block.split == Split.UNLABELED and block.labels:
        raise InvalidInputError(f"samples.labels is set {place}, whose split is unlabeled; use train or test")
    if block.split != Split.UNLABELED and len(block.labels) != rows:
        raise InvalidInputError(f"samples.labels has {len(block.labels)} labels {place}; give {rows}, one for each row")
    if len(block.ids) not in (0, rows):
        raise InvalidInputError(f"samples.ids has {len(block.ids)} ids {place}; give {rows}, or none")
    if block.test_unseen and block.split != Split.TEST:
        raise InvalidInputError(f"samples.test_unseen is set {place}; set it only for the split test")
