"""Class records: one for each class definition that a model has served. Each is checked as it is read."""

import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, bindparam, insert, select
from sqlalchemy.orm import Session, aliased

from zslengine.arrays import Floats
from zslengine.model.core import Core
from zslengine.model.updating import KnownClass
from zslserver.errors import CorruptDataError
from zslserver.store import classes
from zslserver.store.database import in_pieces
from zslserver.store.tables import ClassDefinition, ClassRecord, Version

ClassRows = Sequence[Row[*tuple[Any, ...]]]
# The outer join makes SQLite start from the definitions, and not from all of the model's records.
_CLASS_ROWS = select(
    ClassDefinition.class_id,
    ClassDefinition.name,
    ClassDefinition.prototype,
    ClassRecord.seen,
    ClassRecord.record,
    ClassRecord.checksum,
).outerjoin_from(
    ClassDefinition,
    ClassRecord,
    (ClassRecord.definition_id == ClassDefinition.id) & (ClassRecord.model_id == bindparam("model_id")),
)


def add(session: Session, model_id: int, records: Iterable[tuple[int, bool, Floats]]) -> None:
    """Each item is a definition's id, whether its class is seen, and its record."""
    rows = []
    for definition_id, seen, record in records:
        data = record.astype("<f4").tobytes()
        rows.append({"definition_id": definition_id, "seen": seen, "record": data, "checksum": zlib.crc32(data)})
    if rows:
        session.connection().execute(insert(ClassRecord).values(model_id=model_id), rows)


def copy(session: Session, version: Version, revision: int) -> None:
    """Give each definition that `revision` began the record that its class has in this version."""
    new = aliased(ClassDefinition)
    copies = select(ClassRecord.model_id, new.id, ClassRecord.seen, ClassRecord.checksum, ClassRecord.record)
    copies = copies.join_from(ClassDefinition, ClassRecord).join(new, new.class_id == ClassDefinition.class_id)
    copies = copies.where(
        ClassRecord.model_id == version.model_id,
        classes.defined_at(version.classifier_id, version.class_revision),
        new.classifier_id == version.classifier_id,
        new.holds_at(revision),
        ~new.holds_at(revision - 1),
    )
    columns = ["model_id", "definition_id", "seen", "checksum", "record"]
    session.connection().execute(insert(ClassRecord).from_select(columns, copies))


def of_definitions(session: Session, model_id: int, core: Core, ids: Collection[int]) -> dict[int, KnownClass]:
    """Those of the definitions that the model has a record for, by class id."""
    return {
        row.class_id: known_class(row, core)
        for piece in in_pieces(ids)
        for row in read(session, model_id, ClassDefinition.id.in_(piece) & ClassRecord.seen.is_not(None))
    }


def read(session: Session, model_id: int, condition: ColumnElement[bool]) -> ClassRows:
    """The definitions that meet the condition, with their records, in the order of their class ids."""
    rows = session.execute(_CLASS_ROWS.where(condition), {"model_id": model_id}).all()
    if any(row.record is None or zlib.crc32(row.record) != row.checksum for row in rows):
        raise damaged()
    return sorted(rows, key=lambda row: row.class_id)


def known_class(row: Row[*tuple[Any, ...]], core: Core, without_examples: Floats | None = None) -> KnownClass:
    record = np.frombuffer(row.record, "<f4").reshape(len(core.heads), -1)
    return KnownClass(np.frombuffer(row.prototype, "<f4"), row.seen, record, without_examples)


def damaged() -> CorruptDataError:
    return CorruptDataError("the classes of this version's model are damaged; restore a backup, or train again")
