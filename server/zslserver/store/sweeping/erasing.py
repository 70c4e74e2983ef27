"""Erases the samples that are deleted, evicted, undone or replaced for good: their features, contents, ids and rows.

The sweeper notes a classifier's revision, and a minute later erases what was gone by then, so that calls in flight can
finish. An open job holds it back at the job's own revision. Each transaction erases the samples of one chunk, and
changes no later revision, so the work may stop anywhere, or be done by two servers at once.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import groupby

from sqlalchemy import ColumnElement, Select, delete, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from zslserver.errors import CorruptDataError, NotFoundError
from zslserver.store import blobs, undo_steps
from zslserver.store.database import Database, in_pieces, unplanned
from zslserver.store.samples import chunks, fingerprints
from zslserver.store.sweeping.cleaning import Cleaning
from zslserver.store.tables import (
    Classifier,
    ConfirmedLabel,
    Job,
    Sample,
    SampleBatch,
    SampleContent,
    StoredModel,
    TrafficRow,
    Tuning,
    UndoStep,
    now,
)
from zslserver.values import OPEN_STATES, Split

ERASED_AFTER = timedelta(minutes=1)

Places = Select[int, int]  # batches' ids, and positions in them

_REPLACED_FOR_GOOD = SampleBatch.replaced_count > 0, SampleBatch.end_revision.is_(None), undo_steps.BATCH_IS_FINAL


def erase_due(cleaning: Cleaning) -> None:
    with cleaning.database.read() as session:
        is_due = Classifier.name.is_not(None), Classifier.noted_at <= now() - ERASED_AFTER
        due = session.scalars(select(Classifier).where(*is_due)).all()
    for classifier in due:
        with cleaning.apart():
            _Erasure(cleaning, classifier).run()


def note_revisions(cleaning: Cleaning) -> None:
    has_replaced = Classifier.id.in_(select(SampleBatch.classifier_id).where(*_REPLACED_FOR_GOOD))
    has_changed = or_(Classifier.sample_revision > Classifier.erased_revision, has_replaced)
    unnoted = Classifier.name.is_not(None), Classifier.noted_at.is_(None)
    with cleaning.database.read() as session:
        classifier_ids = session.scalars(select(Classifier.id).where(*unnoted, has_changed)).all()
    noting = update(Classifier).where(*unnoted).values(noted_revision=Classifier.sample_revision, noted_at=now())
    for classifier_id in classifier_ids:
        with cleaning.database.write_piece() as session:
            session.connection().execute(noting.where(Classifier.id == classifier_id))


def replaced_by(batch: SampleBatch) -> Places:
    """The last earlier sample with each id in this batch. `snapshots` says why this is not a join."""
    new = aliased(Sample)
    last = select().join_from(Sample, SampleBatch)
    last = last.where(SampleBatch.revision < batch.revision, SampleBatch.end_revision.is_(None))
    last = last.where(Sample.classifier_id == unplanned(batch.classifier_id), Sample.sample_id == new.sample_id)
    last = last.order_by(SampleBatch.revision.desc()).limit(1)
    place = (last.add_columns(column).scalar_subquery() for column in (Sample.batch_id, Sample.position))
    old = select(*place).where(new.batch_id == unplanned(batch.id), new.sample_id.is_not(None)).offset(0).subquery()
    return select(old.c[0], old.c[1])


def undone_between(classifier_id: int, first: int, last: int) -> Places:
    query = select(Sample.batch_id, Sample.position).join_from(SampleBatch, Sample)
    return query.where(SampleBatch.classifier_id == classifier_id, SampleBatch.end_revision.between(first, last))


def deleted_between(classifier_id: int, first: int, last: int) -> Places:
    """The samples whose last row ended at one of these revisions."""
    later = aliased(Sample)
    edit = select(later.position).where(later.batch_id == Sample.batch_id, later.position == Sample.position)
    edit = edit.where(later.first_revision >= Sample.end_revision)
    query = select(Sample.batch_id, Sample.position).where(Sample.classifier_id == unplanned(classifier_id))
    return query.where(Sample.end_revision.between(first, last), ~edit.offset(0).exists(), ~_hides_a_sample())


def _hides_a_sample() -> ColumnElement[bool]:
    """Before schema 0006, deleting a sample left open the one that it had replaced, which must be erased first."""
    earlier, its_batch = aliased(Sample), aliased(SampleBatch)
    revision = select(SampleBatch.revision).where(SampleBatch.id == Sample.batch_id).correlate(Sample)
    hidden = select(earlier.position).join(its_batch, earlier.batch_id == its_batch.id)
    hidden = hidden.where(earlier.classifier_id == Sample.classifier_id, earlier.sample_id == Sample.sample_id)
    hidden = hidden.where(earlier.end_revision.is_(None), its_batch.end_revision.is_(None))
    return hidden.where(its_batch.revision < revision.scalar_subquery()).offset(0).exists()


class _Erasure:
    """One classifier's. What fails is left for the next, a minute later."""

    def __init__(self, cleaning: Cleaning, classifier: Classifier) -> None:
        self._cleaning, self._database, self._classifier = cleaning, cleaning.database, classifier
        self._earlier_failures = len(cleaning.failures)
        with self._database.read() as session:
            of_open_jobs = select(func.min(Job.sample_revision)).filter_by(classifier_id=classifier.id)
            awaited = session.scalar(of_open_jobs.where(Job.state.in_(OPEN_STATES)))
        self._revision = classifier.noted_revision if awaited is None else min(awaited, classifier.noted_revision)

    def run(self) -> None:
        classifier, first = self._classifier, self._classifier.erased_revision + 1
        with self._cleaning.apart():
            self._erase_replaced()
        with self._cleaning.apart():
            self._erase([undone_between(classifier.id, first, self._revision)])
        with self._cleaning.apart():
            self._erase([deleted_between(classifier.id, first, self._revision)], are_deleted=True)
        done = {} if self._has_failed() else {"erased_revision": self._revision}
        ending = update(Classifier).filter_by(id=classifier.id, noted_at=classifier.noted_at)
        with self._database.write_piece() as session:
            session.connection().execute(ending.values(noted_at=None, **done))

    def _has_failed(self) -> bool:
        return len(self._cleaning.failures) > self._earlier_failures

    def _erase_replaced(self) -> None:
        with self._database.read() as session:
            outgrown = undo_steps.outgrown(session, self._classifier, self._revision)
        self._cleaning.delete(UndoStep, outgrown)
        with self._database.read() as session:
            query = select(SampleBatch).filter_by(classifier_id=self._classifier.id)
            batches = session.scalars(query.where(SampleBatch.revision <= self._revision, *_REPLACED_FOR_GOOD)).all()
        self._erase(map(replaced_by, batches))
        if batches and not self._has_failed():
            with self._database.write_piece() as session:
                for piece in in_pieces(batch.id for batch in batches):
                    session.execute(update(SampleBatch).where(SampleBatch.id.in_(piece)).values(replaced_count=0))

    def _erase(self, queries: Iterable[Places], are_deleted: bool = False) -> None:
        """The oldest batch goes first, since a replaced sample is found through the one that replaced it."""
        positions = defaultdict[int, list[int]](list)
        for query in queries:
            with self._database.read() as session:
                for batch_id, position in session.execute(query):
                    if batch_id is not None:
                        positions[batch_id].append(position)
        if not positions:
            return
        with self._database.read() as session:
            model_ids = fingerprints.models_that_keep_none(session, self._classifier.id, self._revision)
            batches = [batch for batch_id in positions if (batch := session.get(SampleBatch, batch_id))]
        for model_id in model_ids:
            with suppress(NotFoundError, chunks.ErasedError):  # it has been pruned, or another server has done this
                fingerprints.keep(self._database, model_id)
        for batch in sorted(batches, key=lambda batch: batch.revision or 0):
            for in_chunk in _by_chunk(batch, positions[batch.id]):
                # Photographs are too large to go in the same transaction.
                self._cleaning.delete(SampleContent, _at(SampleContent, batch, in_chunk))
                with self._cleaning.apart():
                    try:
                        _erase_in_chunk(self._database, batch, in_chunk, are_deleted)
                    except CorruptDataError:  # the chunk's readers report that, and it goes with its last sample
                        _erase_in_chunk(self._database, batch, in_chunk, are_deleted, rewrites=False)


def _by_chunk(batch: SampleBatch, positions: Iterable[int]) -> list[list[int]]:
    return [[*group] for _, group in groupby(sorted(set(positions)), lambda position: position // batch.chunk_rows)]


def _erase_in_chunk(
    database: Database, batch: SampleBatch, positions: Sequence[int], are_deleted: bool, rewrites: bool = True
) -> None:
    with database.write_piece() as session:
        classifier = session.get(Classifier, batch.classifier_id, with_for_update={"key_share": True})
        if classifier is None or classifier.name is None:
            return
        connection = session.connection()
        connection.execute(delete(ConfirmedLabel).where(_at(ConfirmedLabel, batch, positions)))
        # A row of traffic that a caller deleted keeps its digest, so that it is not picked again.
        is_evicted = TrafficRow.evicted_at.is_not(None)
        connection.execute(delete(TrafficRow).where(_at(TrafficRow, batch, positions), is_evicted))
        erasing = delete(Sample).where(_at(Sample, batch, positions))
        rows = connection.execute(erasing.returning(Sample.split, Sample.end_revision)).all()
        if rewrites:
            chunks.rewrite(session, classifier.feature_width, batch, positions[0] // batch.chunk_rows, {})
        if any(split != Split.UNLABELED for split, _ in rows):
            is_its_own = Tuning.model_id.in_(select(StoredModel.id).filter_by(classifier_id=classifier.id))
            connection.execute(update(Tuning).where(is_its_own).values(erasures=Tuning.erasures + 1))
        if ends := [end for split, end in rows if end and are_deleted and split == Split.TRAIN]:
            classifier.last_erased_deletion = max(classifier.last_erased_deletion, *ends)
        if batch.next_position is None and _is_empty(session, batch):
            blobs.discard(session, batch.blob_id)


def _at(
    table: type[Sample | SampleContent | ConfirmedLabel | TrafficRow], batch: SampleBatch, positions: Sequence[int]
) -> ColumnElement[bool]:
    return (table.batch_id == unplanned(batch.id)) & table.position.in_(positions)


def _is_empty(session: Session, batch: SampleBatch) -> bool:
    return session.scalar(select(Sample.position).filter_by(batch_id=unplanned(batch.id)).limit(1)) is None
