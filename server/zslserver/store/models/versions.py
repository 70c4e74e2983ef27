"""Versions: a model, and one revision of the classes. Whatever changes them needs the classifier locked."""

from collections.abc import Sequence

from sqlalchemy import Row, and_, delete, func, select
from sqlalchemy.orm import Session

from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.errors import NotFoundError
from zslserver.store.tables import OPEN_STATES, Classifier, Job, Json, StoredModel, Version

_MOST_FORERUNNERS = 5


def get(session: Session, classifier: Classifier, number: int = 0) -> Version:
    """The number 0 means the live version."""
    if not (number or classifier.live_version):
        if classifier.last_version:
            raise NotPossibleError(f"{classifier.name!r} has no live version; promote one, or train it again")
        raise NotPossibleError(f"{classifier.name!r} has no trained version; train it first")
    version = session.get(Version, (classifier.id, number or classifier.live_version))
    if version is None:
        raise NotFoundError(f"version is {number}, but {classifier.name!r} has no such version; list its versions")
    return version


def numbered(session: Session, classifier: Classifier, number: int) -> Version:
    """For a write, which must not fall on the live version because a field was left unset."""
    if not number:
        raise InvalidInputError("version is 0; give the number of a version")
    return get(session, classifier, number)


def page(session: Session, classifier_id: int, before: int, size: int) -> Sequence[Row[Version, StoredModel]]:
    query = select(Version, StoredModel).join(StoredModel, Version.model_id == StoredModel.id)
    query = query.where(Version.classifier_id == classifier_id, Version.number < before)
    return session.execute(query.order_by(Version.number.desc()).limit(size)).all()


def forerunners(session: Session, version: Version) -> Sequence[Version]:
    """Newest first: the last version before this one of each of the latest models that have been live."""
    own = Version.classifier_id == version.classifier_id
    last = select(func.max(Version.number)).join(StoredModel).join(Job).group_by(Version.model_id)
    last = last.where(own, Version.number < version.number, ~Job.unpromoted | StoredModel.promoted)
    query = select(Version).where(own, Version.number.in_(last.scalar_subquery().correlate(None)))
    return session.scalars(query.order_by(Version.number.desc()).limit(_MOST_FORERUNNERS)).all()


def exists(session: Session, name: str, classifier_id: int, number: int) -> bool:
    query = select(Version.number).filter_by(classifier_id=classifier_id, number=number)
    return session.scalar(query.join(Classifier).where(Classifier.name == name)) is not None


def publish(
    session: Session,
    classifier: Classifier,
    model_id: int,
    unseen_count: int,
    cause: str,
    metrics: Json | None = None,
    live: bool = True,
) -> int:
    """Make the next version. The model must have a record for each of the classes as they stand."""
    classifier.last_version += 1
    if live:
        classifier.live_version = classifier.last_version
    version = Version(
        classifier_id=classifier.id,
        number=classifier.last_version,
        model_id=model_id,
        class_revision=classifier.class_revision,
        class_count=classifier.class_count,
        unseen_count=unseen_count,
        metrics=metrics,
        cause=cause,
    )
    session.add(version)
    return version.number


def remove(session: Session, classifier: Classifier, number: int) -> None:
    version = numbered(session, classifier, number)
    if number == classifier.live_version:
        raise NotPossibleError(f"version {number} is live; promote or roll back to another before deleting it")
    if job_id := _jobs_by_start(session, classifier).get(number):
        raise NotPossibleError(f"version {number} is where job {job_id} starts from; wait for that job, or cancel it")
    session.delete(version)


def prune(session: Session, classifier: Classifier, keep: int) -> int:
    """Return how many versions were deleted."""
    if keep < 1:
        raise InvalidInputError(f"keep is {keep}; keep at least one version")
    own = Version.classifier_id == classifier.id
    oldest_kept = session.scalar(select(Version.number).where(own).order_by(Version.number.desc()).offset(keep - 1))
    needed = [classifier.live_version, *_jobs_by_start(session, classifier)]
    unneeded = and_(own, Version.number < (oldest_kept or 0), Version.number.not_in(needed))
    count = session.scalars(select(func.count()).where(unneeded)).one()
    session.connection().execute(delete(Version).where(unneeded))
    return count


def _jobs_by_start(session: Session, classifier: Classifier) -> dict[int, int]:
    query = select(Job.recipe, Job.id).where(Job.classifier_id == classifier.id, Job.state.in_(OPEN_STATES))
    return {recipe["from_version"]: job_id for recipe, job_id in session.execute(query)}
