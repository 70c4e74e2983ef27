"""Making another version live, and deleting old ones."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.service.backend import Backend
from zslserver.service.writes import ClassifierWrite
from zslserver.store import classes
from zslserver.store.models import records, versions
from zslserver.store.tables import Classifier, Json, StoredModel, Version
from zslserver.store.training import jobs
from zslserver.values import RequestKey


@dataclass(frozen=True)
class Rollback:
    version: int
    dropped_classes: list[str]
    restored_classes: list[str]


def promote_version(backend: Backend, name: str, number: int, key: RequestKey) -> int:
    """Make a version's model live with the classes as they stand, and return the version that is now live."""
    write = _write_with_model(backend, name, number, key)

    def edit(session: Session, classifier: Classifier) -> Json:
        version = _numbered(session, classifier, number)
        session.get_one(StoredModel, version.model_id).promoted = True
        plan = write.records.plan(session, classifier, write.model_of(session, version))
        if number == classifier.last_version and not plan.changes_model:
            classifier.live_version = number
        else:
            cause, metrics = f"promoted version {number}", None if plan.changes_model else version.metrics
            versions.publish(session, classifier, version.model_id, plan.unseen_count, cause, metrics)
        return {"version": classifier.live_version}

    return write.commit(edit)["version"]


def roll_back_version(backend: Backend, name: str, number: int, key: RequestKey) -> Rollback:
    """Make a version's model live with that version's own classes, and their records as they were."""

    def edit(session: Session, classifier: Classifier) -> Json:
        version = _numbered(session, classifier, number)
        session.get_one(StoredModel, version.model_id).promoted = True
        newer = classes.begun_between(session, classifier.id, version.class_revision, classifier.class_revision)
        older = classes.ended_since(session, classifier.id, version.class_revision)
        classes.revise(session, classifier, newer, [*map(classes.Definition.of, older)])
        records.copy(session, version, classifier.class_revision)
        cause = f"rolled back to version {number}"
        versions.publish(session, classifier, version.model_id, version.unseen_count, cause, version.metrics)
        newer_ids, older_ids = ({row.class_id for row in rows} for rows in (newer, older))
        return {
            "version": classifier.live_version,
            "dropped_classes": [row.name for row in newer if row.class_id not in older_ids],
            "restored_classes": [row.name for row in older if row.class_id not in newer_ids],
        }

    return Rollback(**_write_with_model(backend, name, number, key).commit(edit))


def delete_version(backend: Backend, name: str, number: int, key: RequestKey) -> None:
    def edit(session: Session, classifier: Classifier) -> Json:
        version = _numbered(session, classifier, number)
        if number == classifier.live_version:
            raise NotPossibleError(f"version {number} is live; promote or roll back to another before deleting it")
        if job_id := jobs.by_starting_version(session, classifier.id).get(number):
            raise NotPossibleError(
                f"version {number} is where job {job_id} starts from; wait for that job, or cancel it"
            )
        session.delete(version)
        return {}

    ClassifierWrite(backend, name, key).commit(edit)
    backend.pinned.forget_deleted()


def prune_versions(backend: Backend, name: str, keep: int, key: RequestKey) -> int:
    """Delete all but the newest `keep`, the live one and those that open jobs start from. Return how many went."""

    def edit(session: Session, classifier: Classifier) -> Json:
        if keep < 1:
            raise InvalidInputError(f"keep is {keep}; keep at least one version")
        needed = [classifier.live_version, *jobs.by_starting_version(session, classifier.id)]
        return {"deleted_count": versions.delete_oldest(session, classifier.id, keep, needed)}

    outcome = ClassifierWrite(backend, name, key).commit(edit)
    backend.pinned.forget_deleted()
    return outcome["deleted_count"]


def _write_with_model(backend: Backend, name: str, number: int, key: RequestKey) -> ClassifierWrite:
    """Load the model before any lock is taken, since that is slow. A damaged version then never goes live."""
    write = ClassifierWrite(backend, name, key)
    if not write.is_retry:
        with backend.database.read() as session:
            write.records.encoder_of(session, write.model_of(session, _numbered(session, write.classifier, number)))
    return write


def _numbered(session: Session, classifier: Classifier, number: int) -> Version:
    """Refuse 0, which elsewhere means the live version: a write must not reach that through an unset field."""
    if not number:
        raise InvalidInputError("version is 0; give the number of a version")
    return versions.get(session, classifier, number)
