"""Makes another version's model live. The classifier must be locked."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from zslserver.store import classes
from zslserver.store.models import models, versions
from zslserver.store.models.models import LoadedModel
from zslserver.store.records import RecordWriter
from zslserver.store.tables import ClassDefinition, Classifier, Json, StoredModel, Version


def promote(session: Session, classifier: Classifier, version: Version, base: LoadedModel, writer: RecordWriter) -> int:
    """With the classes as they stand. Return the version that is now live."""
    session.get_one(StoredModel, version.model_id).promoted = True
    intake = writer.take_in(session, classifier, base)
    if version.number == classifier.last_version and not intake.changes_model:
        classifier.live_version = version.number
        return version.number
    cause, metrics = f"promoted version {version.number}", None if intake.changes_model else version.metrics
    return versions.publish(session, classifier, version.model_id, intake.unseen_count, cause, metrics)


def roll_back(session: Session, classifier: Classifier, version: Version) -> Json:
    """With its own classes, and their records as they were."""
    session.get_one(StoredModel, version.model_id).promoted = True
    then, now = version.class_revision, classifier.class_revision
    in_order = select(ClassDefinition).order_by(ClassDefinition.class_id)
    newer = session.scalars(in_order.where(classes.defined_between(classifier.id, then, now))).all()
    older = session.scalars(
        in_order.where(classes.defined_at(classifier.id, then), ClassDefinition.end_revision.is_not(None))
    ).all()
    classes.revise(session, classifier, newer, [*map(classes.Definition.of, older)])
    models.copy_records(session, version, classifier.class_revision)
    cause = f"rolled back to version {version.number}"
    newer_ids, older_ids = ({row.class_id for row in rows} for rows in (newer, older))
    return {
        "version": versions.publish(
            session, classifier, version.model_id, version.unseen_count, cause, version.metrics
        ),
        "dropped_classes": [row.name for row in newer if row.class_id not in older_ids],
        "restored_classes": [row.name for row in older if row.class_id not in newer_ids],
    }
