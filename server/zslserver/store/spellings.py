"""Finds the stored spelling of a name. Names are stored as they were first given, and match by their canonical form."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, LargeBinary, cast, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from zslapi.names import Spellings, canonical
from zslserver.store.database import in_pieces, is_sqlite
from zslserver.store.tables import ClassDefinition, Classifier, FormerName


def of_classes(session: Session, classifier_id: int, names: Collection[str]) -> Spellings:
    is_current = (ClassDefinition.classifier_id == classifier_id) & ClassDefinition.end_revision.is_(None)
    return _stored(session, ClassDefinition.name, names, is_current)


def of_former_names(session: Session, classifier_id: int, names: Collection[str]) -> Spellings:
    return _stored(session, FormerName.name, names, FormerName.classifier_id == classifier_id)


def of_classifiers(session: Session, names: Collection[str]) -> Spellings:
    return _stored(session, Classifier.name, names)


def _stored(
    session: Session,
    column: InstrumentedAttribute[Any],
    names: Collection[str],
    *conditions: ColumnElement[bool],
) -> Spellings:
    """Read the stored names that could match. One in ASCII is its own canonical form, so the index finds it."""
    query = select(column).where(*conditions)

    def among(wanted: Collection[str]) -> set[str]:
        return {name for piece in in_pieces(wanted) for name in session.scalars(query.where(column.in_(piece)))}

    found = among({*names, *map(canonical, names)})
    if not found.issuperset(names):
        size = func.length(cast(column, LargeBinary)) if is_sqlite(session) else func.octet_length(column)
        # Without the order, SQLite would pass over the partial index that holds just these names.
        found.update(session.scalars(query.where(size > func.length(column)).order_by(column)))
    return Spellings(sorted(found))
