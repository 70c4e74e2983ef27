"""Making another version live, and deleting old ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from zslapi.names import NONE_OF_THESE
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.service.backend import Backend
from zslserver.service.classes.wording import listed
from zslserver.service.judging.scored import Scored
from zslserver.service.judging.thresholds import Router
from zslserver.service.writes import ClassifierWrite
from zslserver.store import classes, former_names
from zslserver.store.models import records, versions
from zslserver.store.tables import ClassDefinition, Classifier, Json, StoredModel, Version
from zslserver.store.training import jobs
from zslserver.values import NO_CLASS, RequestKey


@dataclass(frozen=True)
class Rollback:
    version: int
    dropped_classes: list[str]
    restored_classes: list[str]
    warnings: list[str] = field(default_factory=list)


def promote_version(backend: Backend, name: str, number: int, key: RequestKey) -> int:
    """Make a version's model live with the classes as they stand, and return the version that is now live."""
    write, router = _write_with_model(backend, name, number, key, with_todays_classes=True)

    def edit(session: Session, classifier: Classifier) -> Json:
        version = _numbered(session, classifier, number)
        session.get_one(StoredModel, version.model_id).promoted = True
        plan = write.records.plan(session, classifier, write.model_of(session, version))
        routing = router.routing(session, classifier) if router else None
        if number == classifier.last_version and not plan.changes_model and routing == version.routing:
            classifier.live_version = number
        else:
            cause, metrics = f"promoted version {number}", None if plan.changes_model else version.metrics
            versions.publish(session, classifier, version.model_id, plan.unseen_count, cause, metrics, routing=routing)
        return {"version": classifier.live_version}

    return write.commit(edit)["version"]


def roll_back_version(backend: Backend, name: str, number: int, key: RequestKey) -> Rollback:
    """Make a version's model live with that version's own classes, and their records as they were."""
    write, router = _write_with_model(backend, name, number, key, with_todays_classes=False)

    def edit(session: Session, classifier: Classifier) -> Json:
        version = _numbered(session, classifier, number)
        model = session.get_one(StoredModel, version.model_id)
        if model.held_back and not model.promoted:
            raise NotPossibleError(
                f"version {number} was held back as clearly worse, and has never been live; "
                "roll back to another, or promote it if you do want it"
            )
        model.promoted = True
        routing = router.routing(session, classifier) if router else None
        newer = classes.begun_between(session, classifier.id, version.class_revision, classifier.class_revision)
        older = classes.ended_since(session, classifier.id, version.class_revision)
        warnings = _without_samples(older, former_names.merges(session, classifier.id))
        classes.revise(session, classifier, newer, [*map(classes.Definition.of, older)])
        records.copy(session, version, classifier.class_revision)
        cause = f"rolled back to version {number}"
        versions.publish(
            session, classifier, version.model_id, version.unseen_count, cause, version.metrics, routing=routing
        )
        newer_ids, older_ids = ({row.class_id for row in rows} for rows in (newer, older))
        return {
            "version": classifier.live_version,
            "dropped_classes": [row.name for row in newer if row.class_id not in older_ids],
            "restored_classes": [row.name for row in older if row.class_id not in newer_ids],
            "warnings": warnings,
        }

    return Rollback(**write.commit(edit))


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


def _without_samples(restored: Sequence[ClassDefinition], merges: Mapping[int, int]) -> list[str]:
    """A rollback leaves labels as they are, so it is only half of taking back a merge."""
    moved = [row for row in restored if row.class_id in merges]
    cure = "label them again, or import their file again"
    warnings = []
    if retired := [row.name for row in moved if merges[row.class_id] == NO_CLASS]:
        warnings.append(
            f"any samples of {listed(retired)} are still labelled {NONE_OF_THESE}, "
            f"so rows like them are rejected; {cure}"
        )
    if merged := [row.name for row in moved if merges[row.class_id] != NO_CLASS]:
        warnings.append(f"any samples of {listed(merged)} stay in the class that they were merged into; {cure}")
    return warnings


def _write_with_model(
    backend: Backend, name: str, number: int, key: RequestKey, with_todays_classes: bool
) -> tuple[ClassifierWrite, Router | None]:
    """Load the model before any lock is taken, since that is slow. A damaged version then never goes live."""
    write = ClassifierWrite(backend, name, key)
    if write.is_retry:
        return write, None
    with backend.database.read() as session:
        version = _numbered(session, write.classifier, number)
        loaded = write.model_of(session, version)
        encoder = write.records.encoder_of(session, loaded)

    def scored() -> Scored:
        if with_todays_classes:
            return Scored(write.records.up_to_date(loaded), encoder, write.classifier.sample_revision)
        return Scored(loaded, encoder, version.sample_revision)

    return write, Router(backend.database, loaded.classifier_id, scored)


def _numbered(session: Session, classifier: Classifier, number: int) -> Version:
    """Refuse 0, which elsewhere means the live version: a write must not reach that through an unset field."""
    if not number:
        raise InvalidInputError("version is 0; give the number of a version")
    return versions.get(session, classifier, number)
