"""Reads samples as they stood at a revision."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Select, and_, case, func, or_, select
from sqlalchemy.orm import Session, aliased

from zslengine.arrays import Floats, Indexes
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.store import blobs
from zslserver.store.database import Database, in_pieces
from zslserver.store.tables import ClassDefinition, Classifier, Sample, SampleBatch, Split

TRAIN = Sample.split == Split.TRAIN
TEST = Sample.split == Split.TEST
POOLS = {
    "unlabeled": Sample.split == Split.UNLABELED,
    "unlabeled-unseen": Sample.split == Split.UNLABELED,
    "test-unseen": and_(TEST, Sample.test_unseen),
    "test": TEST,
}
UPLOAD_ORDER = (SampleBatch.revision, SampleBatch.id, Sample.position)  # the id spares SQLite a sort
UNSEEN_POOLS = ("unlabeled-unseen", "test-unseen")

# Where some samples' features are stored, with their classes' ids (0 for none).
Places = NDArray[np.void]
_PLACE_COLUMNS = (
    SampleBatch.blob_id,
    SampleBatch.chunk_rows,
    Sample.position,
    func.coalesce(Sample.class_id, 0).label("class_id"),
)
_PLACE = np.dtype([(column.name, np.int64) for column in _PLACE_COLUMNS])
NO_PLACES: Places = np.empty(0, _PLACE)

_LATER, _LATER_BATCH = aliased(Sample), aliased(SampleBatch)
_REPLACEMENTS = (
    select(_LATER.position)
    .join(_LATER_BATCH, _LATER.batch_id == _LATER_BATCH.id)
    .where(_LATER.classifier_id == Sample.classifier_id, _LATER.sample_id == Sample.sample_id)
    .where(_LATER_BATCH.revision > SampleBatch.revision)
)
_LABELLED_AT = case((Sample.first_revision > 0, Sample.first_revision), else_=SampleBatch.revision)
_NEWEST_FIRST = (_LABELLED_AT.desc(), SampleBatch.revision.desc(), Sample.position.desc())
_AGE = func.row_number().over(partition_by=Sample.class_id, order_by=_NEWEST_FIRST).label("age")


@dataclass(frozen=True)
class Snapshot:
    """`count`, `places` and `load` leave out the samples of a class that `class_revision` does not have."""

    classifier_id: int
    feature_width: int
    revision: int
    class_revision: int

    @classmethod
    def of(cls, classifier: Classifier) -> "Snapshot":
        return cls(classifier.id, classifier.feature_width, classifier.sample_revision, classifier.class_revision)

    def select(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        """Goes through the batches in turn."""
        return self._current(*columns).where(SampleBatch.classifier_id == self.classifier_id)

    def look_up(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        """Goes straight to the sample ids or class ids that the caller adds."""
        return self._current(*columns).where(Sample.classifier_id == self.classifier_id)

    def count(self, session: Session, kind: ColumnElement[bool]) -> int:
        return session.scalars(self.select(func.count()).where(kind, self._is_usable())).one()

    def trained_class_ids(self, session: Session) -> set[int]:
        return set(session.scalars(self.select(Sample.class_id).where(TRAIN).distinct()))

    def replaced_by(self, session: Session, batch_id: int) -> Counter[tuple[str, int | None]]:
        """How many samples of each split and class share their id with one in this batch."""
        new_ids = select(_LATER.sample_id).where(_LATER.batch_id == batch_id)
        query = self.look_up(Sample.split, Sample.class_id, func.count()).where(Sample.sample_id.in_(new_ids))
        groups = session.execute(query.group_by(Sample.split, Sample.class_id))
        return Counter({(split, class_id): count for split, class_id, count in groups})

    def places(self, session: Session, kind: ColumnElement[bool]) -> Places:
        """In the order of upload."""
        query = self.select(*_PLACE_COLUMNS).where(kind, self._is_usable())
        return np.fromiter(map(tuple, session.execute(query.order_by(*UPLOAD_ORDER))), _PLACE)

    def newest_training_places(self, session: Session, class_ids: Collection[int], most: int) -> dict[int, Places]:
        """For each class that has any. A sample is as new as its label."""
        labelled = select(Sample.class_id).filter_by(classifier_id=self.classifier_id)
        found: dict[int, Places] = {}
        for piece in in_pieces(class_ids):
            # A new class has none, and this costs a tenth of what it spares.
            if not session.scalar(labelled.where(Sample.class_id.in_(piece)).limit(1)):
                continue
            aged = self.look_up(*_PLACE_COLUMNS, _AGE).where(TRAIN, Sample.class_id.in_(piece)).subquery()
            newest = select(*aged.c[:-1]).where(aged.c.age <= most).order_by(aged.c.class_id, aged.c.age)
            places = np.fromiter(map(tuple, session.execute(newest)), _PLACE)
            own_ids, starts = np.unique(places["class_id"], return_index=True)
            found.update(zip(own_ids.tolist(), np.split(places, starts)[1:], strict=True))
        return found

    def stream(self, database: Database, places: Places) -> Iterator[tuple[Indexes, Floats]]:
        """Positions in `places`, and their rows: a chunk at a time, with no transaction held."""
        chunks = places["position"] // places["chunk_rows"]
        order = np.lexsort((chunks, places["blob_id"]))
        starts = np.diff(chunks[order], prepend=-1) | np.diff(places["blob_id"][order], prepend=-1)
        for own in np.split(order, np.flatnonzero(starts))[1:]:
            with database.read() as session:
                data = blobs.read_chunk(session, int(places["blob_id"][own[0]]), int(chunks[own[0]]))
            rows = np.frombuffer(data, "<f4").reshape(-1, self.feature_width)
            yield own, rows[places["position"][own] % places["chunk_rows"][own]]

    def rows(self, database: Database, places: Places) -> Floats:
        features = np.empty((len(places), self.feature_width), np.float32)
        for own, rows in self.stream(database, places):
            features[own] = rows
        return features

    def load(self, database: Database, kind: ColumnElement[bool]) -> tuple[Floats, Indexes]:
        with database.read() as session:
            places = self.places(session, kind)
        return self.rows(database, places), places["class_id"]

    def _is_usable(self) -> ColumnElement[bool]:
        own_class = select(ClassDefinition.id).filter_by(classifier_id=self.classifier_id, class_id=Sample.class_id)
        return or_(Sample.class_id.is_(None), own_class.where(ClassDefinition.holds_at(self.class_revision)).exists())

    def _current(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        replaced = _REPLACEMENTS.where(_LATER_BATCH.revision <= self.revision).exists()
        query = select(*columns).join_from(Sample, SampleBatch)
        return query.where(SampleBatch.revision <= self.revision, Sample.holds_at(self.revision), ~replaced)


def pool_named(name: str, allowed: Collection[str] = tuple(POOLS)) -> ColumnElement[bool]:
    if name not in allowed:
        raise InvalidInputError(f"pool is {quoted(name)}; use one of {', '.join(allowed)}")
    return POOLS[name]


def empty_pool(name: str, otherwise: str) -> NotPossibleError:
    return NotPossibleError(f"pool is {name!r}, but there are no such samples; add some{otherwise}")
