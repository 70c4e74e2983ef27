"""Class records: one for each class definition that a model has served. Each is checked as it is read."""

import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, bindparam, func, insert, select
from sqlalchemy.orm import Session, aliased

from zslengine.arrays import Floats
from zslengine.model.core import Core
from zslengine.model.updating import KnownClass
from zslserver.errors import CorruptDataError, damaged
from zslserver.store import checksums, classes
from zslserver.store.database import in_pieces
from zslserver.store.tables import ClassDefinition, ClassRecord, Version

ClassRows = Sequence[Row[*tuple[Any, ...]]]
# The outer join makes SQLite start from the definitions, and not from all of the model's records.
_CLASS_ROWS = select(
    ClassDefinition.class_id,
    ClassDefinition.name,
    func.coalesce(ClassRecord.prototype, ClassDefinition.prototype).label("prototype"),
    ClassRecord.seen,
    ClassRecord.record,
    ClassRecord.checksum,
    ClassRecord.prototype.is_not(None).label("is_tuned"),
    ClassRecord.prototype_checksum,
    ClassDefinition.checksum.label("definition_checksum"),
).outerjoin_from(
    ClassDefinition,
    ClassRecord,
    (ClassRecord.definition_id == ClassDefinition.id) & (ClassRecord.model_id == bindparam("model_id")),
)


def add(session: Session, model_id: int, records: Iterable[tuple[int, KnownClass]], is_tuned: bool) -> None:
    """Each item is a definition's id, and its class as the model holds it."""
    rows = []
    for definition_id, known in records:
        data = known.record.astype("<f4").tobytes()
        row = {"definition_id": definition_id, "seen": known.seen, "record": data, "checksum": zlib.crc32(data)}
        rows.append(row | {"prototype": known.prototype.astype("<f4").tobytes() if is_tuned else None})
    if rows:
        session.connection().execute(insert(ClassRecord).values(model_id=model_id), rows)


def copy(session: Session, version: Version, revision: int) -> None:
    """Give each definition that `revision` began the record that its class has in this version."""
    new, columns = aliased(ClassDefinition), ClassRecord.__table__.columns
    copies = select(*(new.id if column.name == "definition_id" else column for column in columns))
    copies = copies.join_from(ClassDefinition, ClassRecord).join(new, new.class_id == ClassDefinition.class_id)
    copies = copies.where(
        ClassRecord.model_id == version.model_id,
        classes.defined_at(version.classifier_id, version.class_revision),
        new.classifier_id == version.classifier_id,
        new.holds_at(revision),
        ~new.holds_at(revision - 1),
    )
    session.connection().execute(insert(ClassRecord).from_select(columns.keys(), copies))


def of_definitions(session: Session, model_id: int, core: Core, ids: Collection[int]) -> dict[int, KnownClass]:
    """Those of the definitions that the model has a record for, by class id."""
    return {
        row.class_id: known_class(row, core)
        for piece in in_pieces(ids)
        for row in read(session, model_id, ClassDefinition.id.in_(piece) & ClassRecord.seen.is_not(None))
    }


def tuned_prototypes(
    session: Session, model_id: int, condition: ColumnElement[bool], class_ids: Collection[int]
) -> dict[tuple[int, tuple[str, ...]], Floats]:
    """A tuned model's prototypes for those of these classes' definitions that meet the condition, by id and words."""
    query = select(ClassDefinition, ClassRecord.prototype).join(ClassRecord).where(ClassRecord.model_id == model_id)
    return {
        (row.class_id, classes.words_of(row)): np.frombuffer(prototype or b"", "<f4")
        for piece in in_pieces(class_ids)
        for row, prototype in session.execute(query.where(condition, ClassDefinition.class_id.in_(piece)))
    }


def read(session: Session, model_id: int, condition: ColumnElement[bool]) -> ClassRows:
    """The definitions that meet the condition, with their records, in the order of their class ids."""
    rows = session.execute(_CLASS_ROWS.where(condition), {"model_id": model_id}).all()
    for _, name, prototype, _, record, checksum, is_tuned, prototype_checksum, definition_checksum in rows:
        if record is None or zlib.crc32(record) != checksum:
            raise damaged_model()
        if is_tuned and not checksums.holds(prototype_checksum, prototype):
            raise damaged_model()
        if not is_tuned and not checksums.holds(definition_checksum, name, prototype):
            raise classes.damaged_class(name)
    return sorted(rows, key=lambda row: row.class_id)


def known_class(row: Row[*tuple[Any, ...]], core: Core, without_examples: Floats | None = None) -> KnownClass:
    record = np.frombuffer(row.record, "<f4").reshape(len(core.heads), -1)
    return KnownClass(np.frombuffer(row.prototype, "<f4"), row.seen, record, without_examples)


def damaged_model() -> CorruptDataError:
    return damaged("this version's model", "roll back or train again")
