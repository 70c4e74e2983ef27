"""Versions: a model, and one revision of the classes."""

from collections.abc import Sequence

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from zslengine.errors import NotPossibleError
from zslengine.model import Model
from zslserver.errors import NotFoundError
from zslserver.store.tables import Classifier, Json, StoredModel, Version


def get(session: Session, classifier: Classifier, number: int = 0) -> Version:
    """The number 0 means the live version."""
    if not (number or classifier.live_version):
        raise NotPossibleError(f"{classifier.name!r} has no trained version; train it first")
    version = session.get(Version, (classifier.id, number or classifier.live_version))
    if version is None:
        raise NotFoundError(f"version is {number}, but {classifier.name!r} has no such version; list its versions")
    return version


def page(session: Session, classifier_id: int, before: int, size: int) -> Sequence[Row[Version, StoredModel]]:
    query = select(Version, StoredModel).join(StoredModel, Version.model_id == StoredModel.id)
    query = query.where(Version.classifier_id == classifier_id, Version.number < before)
    return session.execute(query.order_by(Version.number.desc()).limit(size)).all()


def publish(session: Session, classifier: Classifier, model_id: int, model: Model, metrics: Json | None) -> Version:
    """Make the next version live. The classifier must be locked, and the model must have its current classes."""
    classifier.last_version += 1
    classifier.live_version = classifier.last_version
    version = Version(
        classifier_id=classifier.id,
        number=classifier.last_version,
        model_id=model_id,
        class_revision=classifier.class_revision,
        class_count=len(model.classes.names),
        unseen_count=int((~model.classes.seen).sum()),
        metrics=metrics,
    )
    session.add(version)
    return version
