"""Creating, reading, configuring and deleting classifiers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session

from zslapi.limits import WIDEST_ROW
from zslengine.checks import check_name, check_names, check_new_name
from zslengine.data import check_shared_space
from zslengine.errors import InvalidInputError
from zslserver.service.backend import Backend
from zslserver.service.encoders import naming, preparing
from zslserver.service.encoders.preparing import Encoder
from zslserver.service.paging import Page, page_size, read_token, write_token
from zslserver.service.samples import traffic
from zslserver.store import classifiers, encoders, tables
from zslserver.store.requests import earlier_outcome, write_once
from zslserver.store.tables import Json
from zslserver.store.training import jobs
from zslserver.values import Purpose, RequestKey, Split

_WIDTH_FIELDS = {Purpose.SAMPLES: "feature_width", Purpose.DESCRIPTIONS: "prototype_width"}


@dataclass(frozen=True)
class NewClassifier:
    name: str
    feature_width: int
    prototype_width: int
    shared_space: bool
    feature_names: list[str]
    attribute_names: list[str]
    encoder: str
    discard_content: bool
    guarded: bool


@dataclass(frozen=True)
class Classifier(NewClassifier):
    live_version: int
    class_count: int
    train_count: int
    test_count: int
    unlabeled_count: int
    create_time: datetime
    sample_encoder_digest: str
    description_encoder_digest: str
    traffic_sample_size: int


@dataclass(frozen=True)
class Settings:
    """What can be changed of a classifier. None leaves a setting as it is."""

    guarded: bool | None = None
    traffic_sample_size: int | None = None


def create_classifier(
    backend: Backend, new: NewClassifier, key: RequestKey, is_wanted: Callable[[], bool]
) -> Classifier:
    def create(session: Session) -> Json:
        _check(new)
        classifier_id = classifiers.add(session, tables.Classifier(**vars(new)))
        for purpose, encoder in prepared.items():
            encoders.use(session, classifier_id, purpose, encoder.id)
        return {"id": classifier_id}

    prepared: dict[Purpose, Encoder] = {}
    if new.encoder and not (new.feature_width and new.prototype_width):
        with backend.database.read() as session:
            is_retry = earlier_outcome(session, key) is not None
        if not is_retry:
            new, prepared = _with_encoders(backend, new, is_wanted)
    outcome = write_once(backend.database, key, create)
    with backend.database.read() as session:
        return _described(session, classifiers.by_id(session, outcome["id"]))


def get_classifier(backend: Backend, name: str) -> Classifier:
    with backend.database.read() as session:
        return _described(session, classifiers.named(session, name))


def update_classifier(backend: Backend, name: str, settings: Settings, key: RequestKey) -> Classifier:
    def update(session: Session) -> Json:
        classifier = classifiers.named(session, name, lock=True)
        for setting, value in vars(settings).items():
            if value is not None:
                setattr(classifier, setting, value)
        return {"id": classifier.id}

    traffic.check_size(settings.traffic_sample_size or 0)
    outcome = write_once(backend.database, key, update)
    if settings.traffic_sample_size is not None:
        traffic.trim(backend, outcome["id"])
        backend.registry.catch_up(name)
    with backend.database.read() as session:
        return _described(session, classifiers.by_id(session, outcome["id"]))


def list_classifiers(backend: Backend, asked_size: int, token: str) -> Page[Classifier]:
    size, (after_id,) = page_size(asked_size), read_token(token, 0)
    with backend.database.read() as session:
        rows = classifiers.page(session, after_id, size + 1)
        listed = [_described(session, row, with_columns=False) for row in rows[:size]]
    return Page(listed, write_token(rows[size - 1].id) if len(rows) > size else "")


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


def _with_encoders(
    backend: Backend, new: NewClassifier, is_wanted: Callable[[], bool]
) -> tuple[NewClassifier, dict[Purpose, Encoder]]:
    """Have the encoders prepared, and fill in what they decide."""
    check_new_name(new.name, "classifier.name")
    check_name(new.encoder, "classifier.encoder")
    sources = naming.requested(new.encoder, needs_prototypes=not new.prototype_width)
    widths = {Purpose.SAMPLES: new.feature_width, Purpose.DESCRIPTIONS: new.prototype_width}
    for purpose, width in widths.items():
        if not width and purpose not in sources:
            raise InvalidInputError(
                f"classifier.{_WIDTH_FIELDS[purpose]} is 0, and classifier.encoder names no encoder for {purpose}; "
                "give that width, or such an encoder"
            )
    with backend.database.write() as session:
        classifiers.check_free(session, new.name)  # before a wait that may be long
        ids = {purpose: preparing.request(session, source).id for purpose, source in sources.items()}
    prepared = {purpose: preparing.wait_until_ready(backend, ids[purpose], is_wanted) for purpose in ids}
    for purpose, encoder in prepared.items():
        if widths[purpose] not in (0, encoder.width):
            raise InvalidInputError(
                f"classifier.{_WIDTH_FIELDS[purpose]} is {widths[purpose]}, "
                f"but {encoder.model} makes {encoder.width} values; leave it 0"
            )
        widths[purpose] = encoder.width
    filled = replace(
        new,
        feature_width=widths[Purpose.SAMPLES],
        prototype_width=widths[Purpose.DESCRIPTIONS],
        shared_space=new.shared_space or ids.get(Purpose.SAMPLES) == ids.get(Purpose.DESCRIPTIONS),
        encoder=naming.spelt_out(sources),
    )
    return filled, prepared


def _check(new: NewClassifier) -> None:
    check_new_name(new.name, "classifier.name")
    _check_columns("feature_width", new.feature_width, "feature_names", new.feature_names)
    _check_columns("prototype_width", new.prototype_width, "attribute_names", new.attribute_names)
    check_shared_space(new.shared_space, new.feature_width, new.prototype_width)
    if new.encoder:
        check_name(new.encoder, "classifier.encoder")


def _check_columns(width_field: str, width: int, names_field: str, names: Sequence[str]) -> None:
    if not 1 <= width <= WIDEST_ROW:
        raise InvalidInputError(
            f"classifier.{width_field} is {width}; give a width from 1 to {WIDEST_ROW}, or 0 with an encoder"
        )
    if len(names) not in (0, width):
        raise InvalidInputError(f"classifier.{names_field} has {len(names)} names; give {width}, or none")
    check_names(names, f"classifier.{names_field}")


def _described(session: Session, row: tables.Classifier, with_columns: bool = True) -> Classifier:
    digests = {purpose: encoder.digest for purpose, encoder in encoders.used_by(session, row.id).items()}
    return Classifier(
        name=row.name or "",
        feature_width=row.feature_width,
        prototype_width=row.prototype_width,
        shared_space=row.shared_space,
        feature_names=row.feature_names if with_columns else [],
        attribute_names=row.attribute_names if with_columns else [],
        encoder=row.encoder,
        discard_content=row.discard_content,
        guarded=row.guarded,
        traffic_sample_size=row.traffic_sample_size,
        sample_encoder_digest=digests.get(Purpose.SAMPLES, ""),
        description_encoder_digest=digests.get(Purpose.DESCRIPTIONS, ""),
        live_version=row.live_version,
        class_count=row.class_count,
        train_count=row.sample_counts.get(Split.TRAIN, 0),
        test_count=row.sample_counts.get(Split.TEST, 0),
        unlabeled_count=row.sample_counts.get(Split.UNLABELED, 0),
        create_time=row.created_at,
    )
