"""Registers classes: encode them with the live model, publish by compare-and-swap, and serve the result."""

from collections.abc import Sequence
from contextlib import suppress

from numpy.typing import ArrayLike
from sqlalchemy.orm import Session

from zslengine.checks import check_names, checked_prototypes
from zslengine.errors import InvalidInputError
from zslserver.serving.registry import Registry
from zslserver.store import classes, classifiers, models, versions
from zslserver.store.database import Database
from zslserver.store.requests import RequestKey, earlier_outcome, write_once
from zslserver.store.tables import Json, Version


class _OvertakenError(Exception):
    """A worker or another server changed the classifier first."""


def register(
    database: Database,
    registry: Registry,
    name: str,
    class_names: Sequence[str],
    prototypes: Sequence[ArrayLike],
    key: RequestKey,
) -> tuple[range, int]:
    """Return the new classes' ids, and the version that has them (0 if nothing is trained)."""
    if not class_names:
        raise InvalidInputError("classes is empty; give at least one")
    check_names(class_names, "classes")
    with registry.lock(name):
        while True:
            with suppress(_OvertakenError):
                outcome = _try_once(database, registry, name, class_names, prototypes, key)
                registry.catch_up(name)
                return range(outcome["first_id"], outcome["first_id"] + len(class_names)), outcome["version"]


def _try_once(
    database: Database,
    registry: Registry,
    name: str,
    class_names: Sequence[str],
    prototypes: Sequence[ArrayLike],
    key: RequestKey,
) -> Json:
    with database.read() as session:
        if outcome := earlier_outcome(session, key):
            return outcome
        before = classifiers.named(session, name)
        matrix = checked_prototypes(class_names, prototypes, before.prototype_width)
        classes.check_room(session, before, class_names)
        live = versions.get(session, before) if before.live_version else None
    model = live and registry.model_of(name, live).with_classes(dict(zip(class_names, matrix, strict=True)))
    published: list[Version] = []

    def swap(session: Session) -> Json:
        classifier = classifiers.by_id(session, before.id, lock=True)
        if (classifier.live_version, classifier.class_revision) != (before.live_version, before.class_revision):
            raise _OvertakenError
        definitions = classes.add(session, classifier, class_names, matrix)
        if live and model:
            own = slice(-len(definitions), None)
            models.add_records(session, live.model_id, definitions, model.classes.records[own], model.classes.seen[own])
            published.append(versions.publish(session, classifier, live.model_id, model, metrics=None))
        return {"first_id": definitions[0].class_id, "version": classifier.live_version}

    outcome = write_once(database, key, swap)
    if published and model:
        registry.serve(name, published[0], model)
    return outcome
