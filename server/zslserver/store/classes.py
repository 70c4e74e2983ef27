"""Classes, as they stand or as they stood at a revision."""

from collections.abc import Iterable, Sequence

import numpy as np
from sqlalchemy import ColumnElement, and_, or_, select
from sqlalchemy.orm import Session

from zslapi.limits import MOST_CLASSES
from zslengine.arrays import Floats
from zslserver.errors import AlreadyExistsError, LimitError
from zslserver.store.samples import Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, ClassRecord, Version


def defined_at(classifier_id: int, revision: int) -> ColumnElement[bool]:
    return and_(
        ClassDefinition.classifier_id == classifier_id,
        ClassDefinition.first_revision <= revision,
        or_(ClassDefinition.end_revision.is_(None), ClassDefinition.end_revision > revision),
    )


def at_revision(
    session: Session, classifier_id: int, revision: int, after_id: int = 0, size: int | None = None
) -> Sequence[ClassDefinition]:
    query = select(ClassDefinition).where(defined_at(classifier_id, revision), ClassDefinition.class_id > after_id)
    return session.scalars(query.order_by(ClassDefinition.class_id).limit(size)).all()


def with_seen(
    session: Session, classifier: Classifier, version: Version | None, after_id: int = 0, size: int | None = None
) -> list[tuple[ClassDefinition, bool]]:
    """A version's classes. Without one: the current classes, which are seen if they have samples to train on."""
    if version is None:
        trained = Snapshot.of(classifier).trained_class_ids(session)
        definitions = at_revision(session, classifier.id, classifier.class_revision, after_id, size)
        return [(definition, definition.class_id in trained) for definition in definitions]
    seen = set(session.scalars(select(ClassRecord.definition_id).filter_by(model_id=version.model_id, seen=True)))
    definitions = at_revision(session, classifier.id, version.class_revision, after_id, size)
    return [(definition, definition.id in seen) for definition in definitions]


def ids_by_name(session: Session, classifier_id: int, revision: int) -> dict[str, int]:
    """In the order of a model's classes."""
    query = select(ClassDefinition.name, ClassDefinition.class_id).where(defined_at(classifier_id, revision))
    return dict(session.execute(query.order_by(ClassDefinition.class_id)).all())


def check_room(session: Session, classifier: Classifier, names: Sequence[str]) -> None:
    if classifier.class_count + len(names) > MOST_CLASSES:
        raise LimitError(f"a classifier holds at most {MOST_CLASSES} classes; put the rest in another")
    current = select(ClassDefinition.name).filter_by(classifier_id=classifier.id, end_revision=None)
    taken = session.scalar(current.where(ClassDefinition.name.in_(names)).limit(1))
    if taken is not None:
        raise AlreadyExistsError(f"classes[{names.index(taken)}] is {taken!r}, which exists; leave it out or rename it")


def add(session: Session, classifier: Classifier, names: Sequence[str], prototypes: Floats) -> list[ClassDefinition]:
    """Make the next revision. The classifier must be locked."""
    classifier.class_revision += 1
    definitions = [
        ClassDefinition(
            classifier_id=classifier.id,
            class_id=class_id,
            name=name,
            first_revision=classifier.class_revision,
            prototype=prototype.astype("<f4").tobytes(),
        )
        for class_id, (name, prototype) in enumerate(zip(names, prototypes, strict=True), classifier.last_class_id + 1)
    ]
    classifier.last_class_id += len(names)
    classifier.class_count += len(names)
    session.add_all(definitions)
    session.flush()
    return definitions


def prototypes_of(definitions: Iterable[ClassDefinition], width: int) -> Floats:
    return np.frombuffer(b"".join(definition.prototype for definition in definitions), "<f4").reshape(-1, width)
