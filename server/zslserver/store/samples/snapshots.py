"""Reads samples as they stood at a revision.

Samples are never joined to samples: a planner that expects few rows would compare every pair. A subquery looks each
one up by index instead, and `OFFSET 0` keeps PostgreSQL from merging it into the query around it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Row, Select, and_, bindparam, case, func, or_, select
from sqlalchemy.orm import Session, aliased

from zslengine.arrays import Floats, Indexes, Mask
from zslserver.store.database import Database, in_pieces, unplanned
from zslserver.store.samples import chunks
from zslserver.store.samples.contents import RowKey
from zslserver.store.tables import ClassDefinition, Classifier, Sample, SampleBatch
from zslserver.values import NO_CLASS, Split

TRAIN = Sample.split == Split.TRAIN
TEST = Sample.split == Split.TEST
TEST_UNSEEN = and_(TEST, Sample.test_unseen)
UNLABELED = Sample.split == Split.UNLABELED
_UPLOAD_ORDER = (SampleBatch.revision, SampleBatch.id, Sample.position)  # the id spares SQLite a sort
SAMPLE_COLUMNS = (*Sample.__table__.columns, SampleBatch.revision, SampleBatch.blob_id, SampleBatch.chunk_rows)
SampleRow = Row[*tuple[Any, ...]]

# Where some samples' features are stored, with their classes' ids (0 if unlabelled, or `NO_CLASS`).
Locations = NDArray[np.void]
_LOCATION_COLUMNS = (
    SampleBatch.blob_id,
    SampleBatch.chunk_rows,
    Sample.position,
    func.coalesce(Sample.class_id, 0).label("class_id"),
)
LOCATION = np.dtype([(column.name, np.int64) for column in _LOCATION_COLUMNS])
NO_LOCATIONS: Locations = np.empty(0, LOCATION)

_NEW, _LATER, _LATER_BATCH = aliased(Sample), aliased(Sample), aliased(SampleBatch)
_REPLACEMENTS = (
    select(_LATER.position)
    .join(_LATER_BATCH, _LATER.batch_id == _LATER_BATCH.id)
    .where(_LATER.classifier_id == Sample.classifier_id, _LATER.sample_id == Sample.sample_id)
    .where(_LATER_BATCH.revision > SampleBatch.revision)
)
_LABELLED_AT = case((Sample.first_revision > 0, Sample.first_revision), else_=SampleBatch.revision)
_NEWEST_FIRST = (_LABELLED_AT.desc(), SampleBatch.revision.desc(), Sample.position.desc())
_AGE = func.row_number().over(partition_by=Sample.class_id, order_by=_NEWEST_FIRST).label("age")


def keys_of(locations: Locations) -> list[RowKey]:
    return list(zip(locations["blob_id"].tolist(), locations["position"].tolist(), strict=True))


def are_among(locations: Locations, others: Locations) -> Mask:
    """Mark the samples that `others` has too, under any label."""
    keys = set(keys_of(others))
    return np.array([key in keys for key in keys_of(locations)], bool)


def by_chunk(locations: Locations) -> Sequence[Indexes]:
    """Positions in `locations`, grouped by the chunk that holds their features."""
    numbers = locations["position"] // locations["chunk_rows"]
    order = np.lexsort((numbers, locations["blob_id"]))
    starts = np.diff(numbers[order], prepend=-1) | np.diff(locations["blob_id"][order], prepend=-1)
    return np.split(order, np.flatnonzero(starts))[1:]


def rows_of_chunk(session: Session, width: int, locations: Locations) -> Floats:
    """The features at locations that all lie in one chunk."""
    blob_id, chunk_rows = int(locations["blob_id"][0]), int(locations["chunk_rows"][0])
    return chunks.read(session, width, blob_id, chunk_rows, locations["position"])


def rows_at(session: Session, width: int, locations: Locations) -> Floats:
    """Like `Snapshot.rows`, inside the caller's transaction."""
    rows = np.empty((len(locations), width), np.float32)
    for positions in by_chunk(locations):
        rows[positions] = rows_of_chunk(session, width, locations[positions])
    return rows


@dataclass(frozen=True)
class Snapshot:
    """A classifier's samples at one revision. `count` and `locations` skip removed classes and `NO_CLASS`."""

    classifier_id: int
    feature_width: int
    revision: int
    class_revision: int

    @classmethod
    def of(cls, classifier: Classifier) -> "Snapshot":
        return cls(classifier.id, classifier.feature_width, classifier.sample_revision, classifier.class_revision)

    def select(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        """Start a query that the database answers by going through the batches in turn."""
        return self._current(*columns).where(SampleBatch.classifier_id == unplanned(self.classifier_id))

    def look_up(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        """Start a query that the database answers by index, once the caller adds sample ids or class ids."""
        return self._current(*columns).where(Sample.classifier_id == unplanned(self.classifier_id))

    def count(self, session: Session, condition: ColumnElement[bool]) -> int:
        return session.scalars(self.select(func.count()).where(condition, self._is_usable())).one()

    def counts_by_class(self, session: Session, condition: ColumnElement[bool]) -> dict[int, int]:
        query = self.select(Sample.class_id, func.count()).where(condition, self._is_usable())
        return dict(session.execute(query.group_by(Sample.class_id)).tuples().all())

    def trained_class_ids(self, session: Session) -> set[int]:
        return set(session.scalars(self.select(Sample.class_id).where(TRAIN).distinct()))

    def listed(
        self, split: Split | None, class_ids: Sequence[int], batch: int, position: int
    ) -> Select[*tuple[Any, ...]]:
        """Samples in the order of upload, from this position in the batch that has this revision."""
        first_position = case((SampleBatch.revision == batch, position), else_=0)
        query = self.select(*SAMPLE_COLUMNS).where(SampleBatch.revision >= batch, Sample.position >= first_position)
        if split:
            query = query.where(Sample.split == split)
        if class_ids:
            query = query.where(Sample.classifier_id == unplanned(self.classifier_id), Sample.class_id.in_(class_ids))
        return query.order_by(*_UPLOAD_ORDER)

    def replaced_by(self, session: Session, batch_id: int) -> Counter[tuple[str, int | None]]:
        """How many samples of each split and class share their id with one in this batch, which must not hold."""
        same_id = Sample.sample_id == _NEW.sample_id
        old = (self.look_up(column).where(same_id).scalar_subquery() for column in (Sample.split, Sample.class_id))
        as_uploaded = _NEW.batch_id == batch_id, _NEW.first_revision == 0, _NEW.sample_id.is_not(None)
        pairs = select(*old).where(*as_uploaded).offset(0).subquery()
        groups = session.execute(select(pairs.c[0], pairs.c[1], func.count()).group_by(*pairs.c))
        return Counter({(split, class_id): count for split, class_id, count in groups if split})

    def locations(self, session: Session, condition: ColumnElement[bool]) -> Locations:
        """In the order of upload."""
        query = self.select(*_LOCATION_COLUMNS).where(condition, self._is_usable())
        return np.fromiter(map(tuple, session.execute(query.order_by(*_UPLOAD_ORDER))), LOCATION)

    def none_of_these_locations(self, session: Session, condition: ColumnElement[bool]) -> Locations:
        """The samples that are labelled as fitting no class, in the order of upload. Give `TRAIN` or `TEST`."""
        query = self.look_up(*_LOCATION_COLUMNS).where(condition, Sample.class_id == NO_CLASS)
        return np.fromiter(map(tuple, session.execute(query.order_by(*_UPLOAD_ORDER))), LOCATION)

    def newest_training_locations(
        self, session: Session, class_ids: Collection[int], most: int
    ) -> dict[int, Locations]:
        """The most recently labelled training samples of each of these classes that has any."""
        labelled = select(Sample.class_id).filter_by(classifier_id=unplanned(self.classifier_id))
        found: dict[int, Locations] = {}
        for piece in in_pieces(class_ids):
            # A new class has no samples, and finding that out costs a tenth as much as the query below.
            if not session.scalar(labelled.where(Sample.class_id.in_(piece)).limit(1)):
                continue
            aged = self.look_up(*_LOCATION_COLUMNS, _AGE).where(TRAIN, Sample.class_id.in_(piece)).subquery()
            newest = select(*aged.c[:-1]).where(aged.c.age <= most).order_by(aged.c.class_id, aged.c.age)
            locations = np.fromiter(map(tuple, session.execute(newest)), LOCATION)
            found_ids, starts = np.unique(locations["class_id"], return_index=True)
            found.update(zip(found_ids.tolist(), np.split(locations, starts)[1:], strict=True))
        return found

    def labelled_class_ids(self, session: Session) -> list[int]:
        """Every class that has samples, and perhaps some that once had. Only an index is read."""
        query = select(Sample.class_id).filter_by(classifier_id=unplanned(self.classifier_id))
        return [class_id for class_id in session.scalars(query.where(Sample.class_id > 0).distinct()) if class_id]

    def some_locations(self, session: Session, class_ids: Iterable[int], most: int) -> Locations:
        """The first few samples that the index has for each class. Any other choice would read them all."""
        query = self.look_up(*_LOCATION_COLUMNS).where(Sample.class_id == bindparam("wanted")).limit(most)
        found = (session.connection().execute(query, {"wanted": class_id}).all() for class_id in class_ids)
        return np.fromiter(map(tuple, chain.from_iterable(found)), LOCATION)

    def stream(self, database: Database, locations: Locations) -> Iterator[tuple[Indexes, Floats]]:
        """Yield positions in `locations` with their rows, a chunk at a time, holding no transaction in between."""
        for positions in by_chunk(locations):
            with database.read() as session:
                rows = rows_of_chunk(session, self.feature_width, locations[positions])
            yield positions, rows

    def rows(self, database: Database, locations: Locations) -> Floats:
        features = np.empty((len(locations), self.feature_width), np.float32)
        for positions, rows in self.stream(database, locations):
            features[positions] = rows
        return features

    def _is_usable(self) -> ColumnElement[bool]:
        its_class = select(ClassDefinition.id).filter_by(
            classifier_id=unplanned(self.classifier_id), class_id=Sample.class_id
        )
        return or_(Sample.class_id.is_(None), its_class.where(ClassDefinition.holds_at(self.class_revision)).exists())

    def _current(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        replaced = _REPLACEMENTS.where(_LATER_BATCH.holds_at(self.revision)).offset(0).exists()
        query = select(*columns).join_from(Sample, SampleBatch)
        return query.where(SampleBatch.holds_at(self.revision), Sample.holds_at(self.revision), ~replaced)
