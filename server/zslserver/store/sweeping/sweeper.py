"""Removes what nothing needs: deleted classifiers, versions and samples, abandoned writes, old checkpoints and so on.

It works in small transactions, children before parents, and writes nothing while nothing changes.
"""

from sqlalchemy import ColumnElement, and_, or_, select, update
from sqlalchemy.orm import aliased

from zslserver.store import blobs, undo_steps
from zslserver.store.blobs import DISCARDED
from zslserver.store.database import Database
from zslserver.store.encoders import UNUSED_FOR
from zslserver.store.requests import REMEMBERED_FOR
from zslserver.store.sweeping import erasing, tuned_vectors
from zslserver.store.sweeping.cleaning import Cleaning
from zslserver.store.sweeping.shrinking import shrink
from zslserver.store.tables import (
    Blob,
    BlobChunk,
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
    TrafficRow,
    Tuning,
    UndoStep,
    Version,
    now,
)
from zslserver.values import OPEN_STATES

_DISCARDED = select(Blob.id).where(Blob.expires_at == DISCARDED).correlate(None)
_ENDED = select(ClassDefinition.id).where(ClassDefinition.end_revision.is_not(None)).correlate(None)


def sweep(database: Database) -> None:
    """Do all that can be done, and then raise the first failure."""
    cleaning = Cleaning(database)
    # What only deletes comes first, since on a full disk the rest needs the room that it frees.
    for chore in (
        _delete_unused_encoders,
        _discard_unowned_blobs,
        _delete_unneeded_rows,
        _delete_discarded_blobs,
        erasing.erase_due,
        erasing.note_revisions,
        tuned_vectors.drop_erased,
    ):
        with cleaning.apart():
            chore(cleaning)
    with cleaning.apart():
        shrink(database)
    database.empty_log()
    cleaning.raise_failure()


def _delete_unneeded_rows(cleaning: Cleaning) -> None:
    deleted = select(Classifier.id).where(Classifier.name.is_(None))
    dead_batches = select(SampleBatch.id).where(SampleBatch.blob_id.in_(_DISCARDED))
    dead_models = select(StoredModel.id).where(StoredModel.core_blob_id.in_(_DISCARDED))
    dead_jobs = select(Job.id).where(Job.classifier_id.in_(deleted))
    for table in (SampleContent, ConfirmedLabel, TrafficRow, Sample):
        cleaning.delete(table, table.batch_id.in_(dead_batches))
    cleaning.delete(SampleBatch, SampleBatch.blob_id.in_(_DISCARDED))
    cleaning.delete(Version, Version.classifier_id.in_(deleted))
    cleaning.delete(StoredRanking, StoredRanking.model_id.in_(dead_models))
    cleaning.delete(Tuning, Tuning.model_id.in_(dead_models))
    cleaning.delete(ClassRecord, ClassRecord.model_id.in_(dead_models))
    cleaning.delete(ClassRecord, _is_outdated_record())
    cleaning.delete(StoredModel, StoredModel.core_blob_id.in_(_DISCARDED))
    cleaning.delete(JobEvent, JobEvent.job_id.in_(dead_jobs))
    cleaning.delete(Job, Job.classifier_id.in_(deleted))
    cleaning.delete(ClassDefinition, ClassDefinition.classifier_id.in_(deleted))
    cleaning.delete(ClassDefinition, _is_outdated_definition())
    cleaning.delete(UndoStep, UndoStep.classifier_id.in_(deleted))
    cleaning.delete(UndoStep, UndoStep.ended_at < now() - undo_steps.KEPT_FOR)
    cleaning.delete(FormerName, FormerName.classifier_id.in_(deleted))
    cleaning.delete(EncoderUse, EncoderUse.classifier_id.in_(deleted))
    cleaning.delete(Classifier, Classifier.name.is_(None))
    cleaning.delete(Request, Request.created_at < now() - REMEMBERED_FOR)


def _delete_unused_encoders(cleaning: Cleaning) -> None:
    database, used = cleaning.database, select(EncoderUse.encoder_id)
    unused = select(StoredEncoder).where(StoredEncoder.requested_at < now() - UNUSED_FOR, StoredEncoder.id.not_in(used))
    with database.read() as session:
        if session.scalar(unused.limit(1)) is None:
            return
    with database.write() as session:
        for encoder in session.scalars(unused.with_for_update()).all():
            for blob_id in filter(None, (encoder.blob_id, encoder.upload_blob_id)):
                blobs.discard(session, blob_id)
            session.delete(encoder)


def _discard_unowned_blobs(cleaning: Cleaning) -> None:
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
    with cleaning.database.read() as session:
        found = session.scalar(select(Blob.id).where(unowned).limit(1))
    if found is not None:
        with cleaning.database.write() as session:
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


def _delete_discarded_blobs(cleaning: Cleaning) -> None:
    query = select(BlobChunk.blob_id, BlobChunk.position).where(BlobChunk.blob_id.in_(_DISCARDED))
    with cleaning.database.read() as session:
        places = session.execute(query).all()
    for blob_id, position in places:  # one at a time, which needs the least room, and gets past a damaged one
        with cleaning.apart(), cleaning.database.write_piece() as session:
            blobs.drop_chunk(session, blob_id, position)
    cleaning.delete(Blob, Blob.expires_at == DISCARDED)
