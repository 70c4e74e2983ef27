"""Creating, reading and deleting classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from zslapi.limits import WIDEST_ROW
from zslengine.checks import check_name, check_names
from zslengine.data import check_shared_space
from zslengine.errors import InvalidInputError
from zslserver.service.backend import Backend
from zslserver.service.paging import Page, page_size, read_token, write_token
from zslserver.store import classifiers, tables
from zslserver.store.requests import write_once
from zslserver.store.tables import Json
from zslserver.store.training import jobs
from zslserver.values import RequestKey, Split


@dataclass(frozen=True)
class NewClassifier:
    name: str
    feature_width: int
    prototype_width: int
    shared_space: bool
    feature_names: list[str]
    attribute_names: list[str]
    encoder: str


@dataclass(frozen=True)
class Classifier(NewClassifier):
    live_version: int
    class_count: int
    train_count: int
    test_count: int
    unlabeled_count: int
    create_time: datetime


def create_classifier(backend: Backend, new: NewClassifier, key: RequestKey) -> Classifier:
    def create(session: Session) -> Json:
        _check(new)
        return {"id": classifiers.add(session, tables.Classifier(**vars(new)))}

    outcome = write_once(backend.database, key, create)
    with backend.database.read() as session:
        return _described(classifiers.by_id(session, outcome["id"]))


def get_classifier(backend: Backend, name: str) -> Classifier:
    with backend.database.read() as session:
        return _described(classifiers.named(session, name))


def list_classifiers(backend: Backend, asked_size: int, token: str) -> Page[Classifier]:
    size, (after_id,) = page_size(asked_size), read_token(token, 0)
    with backend.database.read() as session:
        rows = classifiers.page(session, after_id, size + 1)
    next_token = write_token(rows[size - 1].id) if len(rows) > size else ""
    return Page([_described(row, with_columns=False) for row in rows[:size]], next_token)


def delete_classifier(backend: Backend, name: str, key: RequestKey) -> None:
    """Free the name at once, and cancel the open jobs. The sweeper removes the rest, in pieces."""

    def delete(session: Session) -> Json:
        classifier = classifiers.named(session, name, lock=True)
        # Jobs go first: on PostgreSQL a change of name blocks foreign keys, which a job may check under its own lock.
        cancelled = jobs.cancel_all(session, classifier.id)
        classifier.name = None
        return {"cancelled_jobs": cancelled}

    backend.queue.withdraw(write_once(backend.database, key, delete)["cancelled_jobs"])
    backend.registry.catch_up(name)
    backend.pinned.forget_deleted()


def _check(new: NewClassifier) -> None:
    check_name(new.name, "classifier.name")
    _check_columns("feature_width", new.feature_width, "feature_names", new.feature_names)
    _check_columns("prototype_width", new.prototype_width, "attribute_names", new.attribute_names)
    check_shared_space(new.shared_space, new.feature_width, new.prototype_width)
    if new.encoder:
        check_name(new.encoder, "classifier.encoder")


def _check_columns(width_field: str, width: int, names_field: str, names: Sequence[str]) -> None:
    if not 1 <= width <= WIDEST_ROW:
        raise InvalidInputError(f"classifier.{width_field} is {width}; give a width from 1 to {WIDEST_ROW}")
    if len(names) not in (0, width):
        raise InvalidInputError(f"classifier.{names_field} has {len(names)} names; give {width}, or none")
    check_names(names, f"classifier.{names_field}")


def _described(row: tables.Classifier, with_columns: bool = True) -> Classifier:
    return Classifier(
        name=row.name or "",
        feature_width=row.feature_width,
        prototype_width=row.prototype_width,
        shared_space=row.shared_space,
        feature_names=row.feature_names if with_columns else [],
        attribute_names=row.attribute_names if with_columns else [],
        encoder=row.encoder,
        live_version=row.live_version,
        class_count=row.class_count,
        train_count=row.sample_counts.get(Split.TRAIN, 0),
        test_count=row.sample_counts.get(Split.TEST, 0),
        unlabeled_count=row.sample_counts.get(Split.UNLABELED, 0),
        create_time=row.created_at,
    )
