"""Classifiers. On PostgreSQL a classifier's row is also the lock on its classes, samples and versions."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from zslengine.checks import check_name, quoted, suggestion
from zslserver.errors import AlreadyExistsError, NotFoundError
from zslserver.store import spellings
from zslserver.store.tables import Classifier

_MOST_SUGGESTIONS = 1000


def add(session: Session, classifier: Classifier) -> int:
    check_free(session, classifier.name or "")
    taken = _taken(classifier.name or "")
    session.add(classifier)
    try:
        session.flush()
    except IntegrityError:
        raise taken from None
    return classifier.id


def check_free(session: Session, name: str) -> None:
    if name in spellings.of_classifiers(session, [name]):
        raise _taken(name)


def _taken(name: str) -> AlreadyExistsError:
    return AlreadyExistsError(f"a classifier named {name!r} exists; choose another name, or delete it")


def named(session: Session, name: str, lock: bool = False) -> Classifier:
    check_name(name, "classifier")
    query = select(Classifier).filter_by(name=name)
    classifier = session.scalar(query.with_for_update(key_share=True) if lock else query)
    if classifier is None:
        names = [other.name or "" for other in page(session, 0, _MOST_SUGGESTIONS)]
        raise NotFoundError(f"there is no classifier {quoted(name)}; {suggestion(name, names, 'create it first')}")
    return classifier


def by_id(session: Session, classifier_id: int, lock: bool = False) -> Classifier:
    classifier = session.get(Classifier, classifier_id, with_for_update={"key_share": True} if lock else None)
    if classifier is None or classifier.name is None:
        raise NotFoundError("the classifier has been deleted; create it again")
    return classifier


def page(session: Session, after_id: int, size: int) -> Sequence[Classifier]:
    query = select(Classifier).where(Classifier.name.is_not(None), Classifier.id > after_id)
    return session.scalars(query.order_by(Classifier.id).limit(size)).all()


class LiveState(NamedTuple):
    """All that decides how a classifier is served."""

    id: int
    live_version: int
    sample_revision: int
    traffic_sample_size: int


def live_states(session: Session) -> dict[str, LiveState]:
    """Of each trained classifier, by name."""
    query = select(Classifier.name, *(getattr(Classifier, field) for field in LiveState._fields))
    rows = session.execute(query.where(Classifier.live_version > 0))
    return {name: LiveState(*state) for name, *state in rows if name}
