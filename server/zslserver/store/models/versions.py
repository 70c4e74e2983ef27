"""Versions: a model, and one revision of the classes. Whatever changes them needs the classifier locked."""

from collections.abc import Collection, Sequence

from sqlalchemy import Row, delete, func, select
from sqlalchemy.orm import Session

from zslengine.errors import NotPossibleError
from zslserver.errors import NotFoundError, damaged
from zslserver.store import checksums
from zslserver.store.tables import Classifier, Job, Json, StoredModel, Version

_MOST_FALLBACKS = 5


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


def live_routing(session: Session, classifier: Classifier) -> Json | None:
    return get(session, classifier).routing if classifier.live_version else None


def out_of_fold(session: Session, model_id: int) -> bytes | None:
    """Training's answers for the rows that it held out."""
    model = session.get_one(StoredModel, model_id)
    if model.out_of_fold is not None and not checksums.holds(model.out_of_fold_checksum, model.out_of_fold):
        raise damaged("this version's model", "roll back or train again")
    return model.out_of_fold


def page(session: Session, classifier_id: int, before: int, size: int) -> Sequence[Row[Version, StoredModel]]:
    query = select(Version, StoredModel).join(StoredModel, Version.model_id == StoredModel.id)
    query = query.where(Version.classifier_id == classifier_id, Version.number < before)
    return session.execute(query.order_by(Version.number.desc()).limit(size)).all()


def fallbacks(session: Session, classifier_id: int, number: int) -> Sequence[Version]:
    """What may serve if this version is damaged: the last version of each earlier model that was live, newest first."""
    of_classifier = Version.classifier_id == classifier_id
    last = select(func.max(Version.number)).join(StoredModel).join(Job).group_by(Version.model_id)
    has_served = ~(Job.unpromoted | StoredModel.held_back) | StoredModel.promoted
    last = last.where(of_classifier, Version.number < number, has_served)
    query = select(Version).where(of_classifier, Version.number.in_(last.scalar_subquery().correlate(None)))
    return session.scalars(query.order_by(Version.number.desc()).limit(_MOST_FALLBACKS)).all()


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
    routing: Json | None = None,
) -> int:
    """Make the next version. The model must have a record for each of the classes as they stand.

    It keeps the live version's routing, unless `routing` is given. An empty one turns routing off.
    """
    if routing is None:
        routing = live_routing(session, classifier)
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
        routing=routing or None,
        sample_revision=classifier.sample_revision,
    )
    session.add(version)
    return version.number


def delete_oldest(session: Session, classifier_id: int, keep: int, needed: Collection[int]) -> int:
    """Delete all but the newest `keep` and the `needed` ones, and return how many went."""
    of_classifier = Version.classifier_id == classifier_id
    # Held-back versions do not count, or they could leave none to roll back to.
    counted = select(Version.number).join(StoredModel).where(~StoredModel.held_back | StoredModel.promoted)
    newest_first = counted.where(of_classifier).order_by(Version.number.desc())
    oldest_kept = session.scalar(newest_first.offset(keep - 1)) or 0
    unneeded = delete(Version).where(of_classifier, Version.number < oldest_kept, Version.number.not_in(needed))
    return session.connection().execute(unneeded).rowcount
