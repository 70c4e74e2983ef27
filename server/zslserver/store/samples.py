"""Reads samples as they stood at a revision."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from sqlalchemy import ColumnElement, Select, and_, func, select
from sqlalchemy.orm import Session, aliased

from zslengine.arrays import Floats, Indexes
from zslserver.store import blobs
from zslserver.store.database import Database
from zslserver.store.tables import Classifier, Sample, SampleBatch, Split

TRAIN = Sample.split == Split.TRAIN
TEST = Sample.split == Split.TEST
POOLS = {
    "unlabeled": Sample.split == Split.UNLABELED,
    "unlabeled-unseen": Sample.split == Split.UNLABELED,
    "test-unseen": and_(TEST, Sample.test_unseen),
    "test": TEST,
}
UNSEEN_POOLS = ("unlabeled-unseen", "test-unseen")


@dataclass(frozen=True)
class Snapshot:
    classifier_id: int
    feature_width: int
    revision: int

    @classmethod
    def of(cls, classifier: Classifier, revision: int | None = None) -> "Snapshot":
        return cls(
            classifier.id, classifier.feature_width, classifier.sample_revision if revision is None else revision
        )

    def count(self, session: Session, kind: ColumnElement[bool]) -> int:
        return session.scalars(self._current().with_only_columns(func.count()).where(kind)).one()

    def trained_class_ids(self, session: Session) -> set[int | None]:
        return set(session.scalars(self._current().with_only_columns(Sample.class_id).where(TRAIN).distinct()))

    def replaced_by(self, session: Session, batch_id: int) -> Counter[str]:
        """How many samples of each split share their id with one in this batch."""
        new = aliased(Sample)
        same_id = and_(Sample.classifier_id == new.classifier_id, Sample.sample_id == new.sample_id)
        query = select(Sample.split, func.count()).select_from(new).join(Sample, same_id)
        query = query.join(SampleBatch, Sample.batch_id == SampleBatch.id).where(new.batch_id == batch_id)
        return Counter(dict(session.execute(query.where(self._is_current()).group_by(Sample.split)).all()))

    def stream(self, database: Database, kind: ColumnElement[bool]) -> Iterator[tuple[Floats, Indexes]]:
        """Rows and class ids (0 for none) in the order of upload, a chunk at a time, with no transaction held."""
        with database.read() as session:
            batches = session.scalars(
                select(SampleBatch).where(self._is_visible()).order_by(SampleBatch.revision)
            ).all()
        for batch in batches:
            wanted = self._current().where(kind, Sample.batch_id == batch.id).order_by(Sample.position)
            with database.read() as session:
                pairs = np.fromiter(chain.from_iterable(session.execute(wanted)), np.int64).reshape(-1, 2)
            chunks, starts = np.unique(pairs[:, 0] // batch.chunk_rows, return_index=True)
            for chunk, own in zip(chunks.tolist(), np.split(pairs, starts)[1:], strict=True):
                with database.read() as session:
                    rows = np.frombuffer(blobs.read_chunk(session, batch.blob_id, chunk), "<f4")
                yield rows.reshape(-1, self.feature_width)[own[:, 0] % batch.chunk_rows], own[:, 1]

    def load(self, database: Database, kind: ColumnElement[bool]) -> tuple[Floats, Indexes]:
        with database.read() as session:
            count = self.count(session, kind)
        features, class_ids = np.empty((count, self.feature_width), np.float32), np.empty(count, np.int64)
        start = 0
        for rows, own_ids in self.stream(database, kind):
            features[start : start + len(rows)], class_ids[start : start + len(rows)] = rows, own_ids
            start += len(rows)
        return features[:start], class_ids[:start]

    def _current(self) -> Select[int, int]:
        columns = select(Sample.position, func.coalesce(Sample.class_id, 0))
        return columns.join_from(Sample, SampleBatch).where(self._is_current())

    def _is_visible(self) -> ColumnElement[bool]:
        return and_(SampleBatch.classifier_id == self.classifier_id, SampleBatch.revision <= self.revision)

    def _is_current(self) -> ColumnElement[bool]:
        later, later_batch = aliased(Sample), aliased(SampleBatch)
        replacement = select(later.position).join(later_batch, later.batch_id == later_batch.id)
        replacement = replacement.where(
            later.classifier_id == Sample.classifier_id,
            later.sample_id == Sample.sample_id,
            later_batch.revision > SampleBatch.revision,
            later_batch.revision <= self.revision,
        )
        return and_(self._is_visible(), ~replacement.exists())
