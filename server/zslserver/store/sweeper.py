"""Removes what nothing needs: deleted classifiers, versions and contents, abandoned writes, old checkpoints and so on.

It works in small transactions, children before parents, and writes nothing when there is nothing to remove.
"""

from contextlib import suppress

from sqlalchemy import ColumnElement, and_, bindparam, delete, or_, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import aliased

from zslserver.store import blobs, undo_steps
from zslserver.store.blobs import DISCARDED
from zslserver.store.database import Database
from zslserver.store.encoders import UNUSED_FOR
from zslserver.store.requests import REMEMBERED_FOR
from zslserver.store.samples import contents, traffic
from zslserver.store.tables import (
    Blob,
    BlobChunk,
    Chunk,
    ClassDefinition,
    Classifier,
    ClassRecord,
    ConfirmedLabel,
    EncoderUse,
    FormerName,
    Job,
    JobEvent,
    Request,
    Sample,
    SampleBatch,
    SampleContent,
    StoredEncoder,
    StoredModel,
    StoredRanking,
    Table,
    TrafficRow,
    Tuning,
    UndoStep,
    Version,
    now,
)
from zslserver.values import OPEN_STATES

_ROWS_A_PIECE = 500
_CHUNKS_A_PIECE = 4
_ENDED = select(ClassDefinition.id).where(ClassDefinition.end_revision.is_not(None)).correlate(None)


def sweep(database: Database) -> None:
    deleted = select(Classifier.id).where(Classifier.name.is_(None))
    _delete(database, UndoStep, UndoStep.ended_at < now() - undo_steps.KEPT_FOR)
    _erase_replaced_contents(database)
    traffic.erase_evicted(database)
    _delete_unused_encoders(database)
    _discard_unowned_blobs(database)
    discarded = select(Blob.id).where(Blob.expires_at == DISCARDED)
    dead_batches = select(SampleBatch.id).where(SampleBatch.blob_id.in_(discarded))
    dead_models = select(StoredModel.id).where(StoredModel.core_blob_id.in_(discarded))
    dead_jobs = select(Job.id).where(Job.classifier_id.in_(deleted))
    # A parent whose children appeared in mid-sweep is held by its foreign key, and goes next time.
    with suppress(IntegrityError):
        _delete(database, SampleContent, SampleContent.batch_id.in_(dead_batches))
        _delete(database, ConfirmedLabel, ConfirmedLabel.batch_id.in_(dead_batches))
        _delete(database, TrafficRow, TrafficRow.batch_id.in_(dead_batches))
        _delete(database, Sample, Sample.batch_id.in_(dead_batches))
        _delete(database, SampleBatch, SampleBatch.blob_id.in_(discarded))
        _delete(database, Version, Version.classifier_id.in_(deleted))
        _delete(database, StoredRanking, StoredRanking.model_id.in_(dead_models))
        _delete(database, Tuning, Tuning.model_id.in_(dead_models))
        _delete(database, ClassRecord, ClassRecord.model_id.in_(dead_models))
        _delete(database, ClassRecord, _is_outdated_record())
        _delete(database, StoredModel, StoredModel.core_blob_id.in_(discarded))
        _delete(database, JobEvent, JobEvent.job_id.in_(dead_jobs))
        _delete(database, Job, Job.classifier_id.in_(deleted))
        _delete(database, ClassDefinition, ClassDefinition.classifier_id.in_(deleted))
        _delete(database, ClassDefinition, _is_outdated_definition())
        _delete(database, UndoStep, UndoStep.classifier_id.in_(deleted))
        _delete(database, FormerName, FormerName.classifier_id.in_(deleted))
        _delete(database, EncoderUse, EncoderUse.classifier_id.in_(deleted))
        _delete(database, Classifier, Classifier.name.is_(None))
        _delete(database, Request, Request.created_at < now() - REMEMBERED_FOR)
        with database.read() as session:
            blob_ids = session.scalars(discarded).all()
        for blob_id in blob_ids:
            _delete_blob(database, blob_id)
    database.empty_log()


def _erase_replaced_contents(database: Database) -> None:
    """What a batch replaced is kept while it can be undone. If it is undone, its own contents go instead."""
    with database.read() as session:
        is_settled = or_(SampleBatch.end_revision.is_not(None), ~undo_steps.CAN_UNDO_BATCH)
        batches = session.scalars(select(SampleBatch).where(SampleBatch.has_replaced, is_settled)).all()
    for batch in batches:
        its_own = SampleContent.batch_id == batch.id
        _delete(database, SampleContent, its_own if batch.end_revision else contents.replaced_by(batch))
        with database.write() as session:
            session.execute(update(SampleBatch).filter_by(id=batch.id).values(has_replaced=False))


def _delete_unused_encoders(database: Database) -> None:
    used = select(EncoderUse.encoder_id)
    unused = select(StoredEncoder).where(StoredEncoder.requested_at < now() - UNUSED_FOR, StoredEncoder.id.not_in(used))
    with database.read() as session:
        if session.scalar(unused.limit(1)) is None:
            return
    with suppress(IntegrityError), database.write() as session:
        for encoder in session.scalars(unused.with_for_update()).all():
            for blob_id in filter(None, (encoder.blob_id, encoder.upload_blob_id)):
                blobs.discard(session, blob_id)
            session.delete(encoder)


def _discard_unowned_blobs(database: Database) -> None:
    of_batches = select(SampleBatch.blob_id).join(Classifier).where(Classifier.name.is_(None))
    of_deleted = select(StoredModel.id).join(Classifier).where(Classifier.name.is_(None))
    published = select(Version.number).where(Version.model_id == StoredModel.id).exists()
    unpublished = select(StoredModel.id).join(Job).where(Job.state.not_in(OPEN_STATES), ~published)
    dead_models = of_deleted.union(unpublished)
    of_models = (
        select(StoredModel.core_blob_id).where(StoredModel.id.in_(dead_models)),
        select(Tuning.encoder_blob_id).where(Tuning.model_id.in_(dead_models)),
        select(Tuning.vectors_blob_id).where(Tuning.model_id.in_(dead_models)),
    )
    unowned = and_(
        or_(Blob.expires_at < now(), Blob.id.in_(of_batches.union(*of_models))),
        Blob.expires_at.is_distinct_from(DISCARDED),
    )
    with database.read() as session:
        found = session.scalar(select(Blob.id).where(unowned).limit(1))
    if found is not None:
        with database.write() as session:
            session.connection().execute(update(Blob).where(unowned).values(expires_at=DISCARDED))


def _is_outdated_record() -> ColumnElement[bool]:
    """The record of an ended definition that no version serves. Those from training stay: later ones start there."""
    same_model = Version.model_id == ClassRecord.model_id
    in_span = Version.class_revision.between(ClassDefinition.first_revision, ClassDefinition.end_revision - 1)
    served = select(Version.number).where(same_model, in_span).correlate_except(Version).exists()
    trained = select(Job.id).join(StoredModel).where(StoredModel.id == ClassRecord.model_id)
    trained = trained.where(ClassDefinition.holds_at(Job.class_revision)).correlate_except(Job, StoredModel)
    unused = select(ClassDefinition.id).where(
        ClassDefinition.id == ClassRecord.definition_id, ~served, ~trained.exists()
    )
    return and_(ClassRecord.definition_id.in_(_ENDED), unused.exists())


def _is_outdated_definition() -> ColumnElement[bool]:
    """The last definition of a removed class stays if it has samples, since it is what names their label."""
    old, later = ClassDefinition, aliased(ClassDefinition)
    recorded = select(ClassRecord.model_id).where(ClassRecord.definition_id == old.id)
    awaited = select(Job.id).where(
        Job.classifier_id == old.classifier_id, Job.state.in_(OPEN_STATES), old.holds_at(Job.class_revision)
    )
    newer = select(later.id).filter_by(classifier_id=old.classifier_id, class_id=old.class_id).where(later.id > old.id)
    labelled = select(Sample.position).filter_by(classifier_id=old.classifier_id, class_id=old.class_id)
    return and_(old.id.in_(_ENDED), ~recorded.exists(), ~awaited.exists(), or_(newer.exists(), ~labelled.exists()))


def _delete(database: Database, table: type[Table], condition: ColumnElement[bool]) -> None:
    key = list(table.__table__.primary_key)
    by_key = delete(table).where(*(column == bindparam(column.name) for column in key))
    while True:
        with database.read() as session:
            rows = session.execute(select(*key).where(condition).limit(_ROWS_A_PIECE)).mappings().all()
        if not rows:
            return
        with database.write_piece() as session:
            session.connection().execute(by_key, [dict(row) for row in rows])


def _delete_blob(database: Database, blob_id: int) -> None:
    of_blob = BlobChunk.blob_id == blob_id
    shared = select(BlobChunk.position).where(BlobChunk.digest == Chunk.digest).exists()
    while True:
        with database.write_piece() as session:
            connection = session.connection()
            piece = select(BlobChunk.position).where(of_blob).limit(_CHUNKS_A_PIECE)
            unlink = delete(BlobChunk).where(of_blob, BlobChunk.position.in_(piece)).returning(BlobChunk.digest)
            digests = connection.scalars(unlink).all()
            connection.execute(delete(Chunk).where(Chunk.digest.in_(digests), ~shared))
            if not digests:
                connection.execute(delete(Blob).where(Blob.id == blob_id))
                return
