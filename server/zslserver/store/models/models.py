"""Trained models: a core in a blob, a record for each class, and the rankings that training made."""

import io
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Row, bindparam, insert, select
from sqlalchemy.orm import Session, aliased

from zslengine.arrays import Floats, Indexes, blocks
from zslengine.errors import InvalidInputError
from zslengine.evaluation.hardness import Ranking
from zslengine.model import archive
from zslengine.model.classes import Classes
from zslengine.model.core import Core, Model
from zslengine.training import TrainingResult
from zslserver.errors import CorruptDataError, NewerModelError
from zslserver.store import blobs, classes
from zslserver.store.database import Database, in_pieces
from zslserver.store.tables import ClassDefinition, ClassRecord, Job, Json, StoredModel, StoredRanking, Version
from zslserver.store.training.jobs import Attempt

_ClassRows = Sequence[Row[*tuple[Any, ...]]]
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


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A stored model, with one revision of the classes."""

    model: Model
    classifier_id: int
    model_id: int
    trained_at: int  # the revision of the classes that its job had
    class_revision: int
    class_ids: Indexes  # ascending, in the order of the model's classes
    scarce: Mapping[int, Floats]  # by class id: the core's `scarce_records`

    def takes_examples(self, name: str) -> bool:
        """Whether the class learns from its samples and prototype at once, rather than at the next training."""
        position = self.model.classes.positions[name]
        return not self.model.classes.seen[position] or self.class_ids[position] in self.scarce


class StoredClass(NamedTuple):
    prototype: bytes
    seen: bool
    record: Floats


def store(
    database: Database, attempt: Attempt, result: TrainingResult, definitions: Sequence[ClassDefinition]
) -> LoadedModel:
    """Write a model in pieces. Nothing reads it until a version names it, and if none ever does it is swept."""
    core = io.BytesIO()
    archive.write_part(result.model.core, core)
    blob_id = blobs.write(database, core)
    with database.write() as session:
        job = attempt.job(session)
        blobs.keep(session, blob_id)
        stored = StoredModel(
            classifier_id=job.classifier_id,
            job_id=job.id,
            core_blob_id=blob_id,
            recipe=job.recipe | {"method": result.method, "settings": dict(result.settings)},
            notes=list(result.notes),
            expected_metrics=asdict(result.expected) | {"classes": []} if result.expected else None,
            candidates=[vars(own) | {"settings": dict(own.settings)} for own in result.candidates],
        )
        session.add(stored)
        session.flush()
        for position, ranking in enumerate(result.rankings):
            session.add(StoredRanking(model_id=stored.id, position=position, **_without_confusers(ranking)))
    own = result.model.classes
    for block in blocks(len(definitions), own.records[0].size):
        with database.write_piece() as session:
            attempt.job(session)
            add_records(session, stored.id, definitions[block], own.records[block], own.seen[block].tolist())
    class_ids = np.array([row.class_id for row in definitions])
    scarce = _scarce(result.model.core, {row.name: row.class_id for row in definitions})
    return LoadedModel(
        result.model, job.classifier_id, stored.id, job.class_revision, job.class_revision, class_ids, scarce
    )


def add_records(
    session: Session,
    model_id: int,
    definitions: Sequence[ClassDefinition],
    records: Iterable[Floats],
    seen: Sequence[bool],
) -> None:
    encoded = (record.astype("<f4").tobytes() for record in records)
    rows = [
        {"model_id": model_id, "definition_id": own.id, "seen": is_seen, "record": data, "checksum": zlib.crc32(data)}
        for own, data, is_seen in zip(definitions, encoded, seen, strict=True)
    ]
    session.connection().execute(insert(ClassRecord), rows)


def copy_records(session: Session, version: Version, revision: int) -> None:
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


def recorded_classes(session: Session, loaded: LoadedModel, definition_ids: Collection[int]) -> dict[int, StoredClass]:
    """By class id: those of the definitions that the model has a record for."""
    chosen = (ClassDefinition.id.in_(piece) & ClassRecord.seen.is_not(None) for piece in in_pieces(definition_ids))
    return _stored_classes(session, loaded, chosen)


def trained_classes(session: Session, loaded: LoadedModel, class_ids: Collection[int]) -> dict[int, StoredClass]:
    """Those of the classes that the model was trained with, as training left them."""
    trained_with = classes.defined_at(loaded.classifier_id, loaded.trained_at)
    return _stored_classes(
        session, loaded, (trained_with & ClassDefinition.class_id.in_(own) for own in in_pieces(class_ids))
    )


def load(session: Session, version: Version, near: LoadedModel | None = None) -> LoadedModel:
    """Pass whatever is at hand as `near`. If it is an earlier revision of the same model, only the changes are read."""
    if near is None or near.model_id != version.model_id:
        return _load_whole(session, version, _load_core(session, version))
    if near.class_revision == version.class_revision:
        return near
    if near.class_revision < version.class_revision:
        advanced = _advanced(session, version, near)
        if len(advanced.class_ids) == version.class_count:  # or else a removed class has been swept
            return advanced
    return _load_whole(session, version, near.model.core)


def rankings(session: Session, model_id: int) -> list[Ranking]:
    stored = session.scalars(select(StoredRanking).filter_by(model_id=model_id).order_by(StoredRanking.position))
    return [Ranking.from_plain(row.metric, row.classes, row.round) for row in stored]


def _without_confusers(ranking: Ranking) -> Json:
    """Their names would go stale as classes change."""
    return asdict(replace(ranking, classes=tuple(replace(own, confusers=()) for own in ranking.classes)))


def _load_whole(session: Session, version: Version, core: Core) -> LoadedModel:
    classifier_id, model_id, revision = version.classifier_id, version.model_id, version.class_revision
    rows = _class_rows(session, model_id, classes.defined_at(classifier_id, revision))
    if len(rows) != version.class_count:
        raise _damaged()
    model, class_ids = Model(core, _as_classes(rows, core)), np.array([row.class_id for row in rows])
    trained_at = session.scalars(select(Job.class_revision).join(StoredModel).where(StoredModel.id == model_id)).one()
    scarce = _scarce(core, classes.ids_by_name(session, classifier_id, trained_at)) if core.scarce_names else {}
    return LoadedModel(model, classifier_id, model_id, trained_at, revision, class_ids, scarce)


def _scarce(core: Core, trained_ids: Mapping[str, int]) -> dict[int, Floats]:
    return {trained_ids[name]: record for name, record in zip(core.scarce_names, core.scarce_records, strict=True)}


def _advanced(session: Session, version: Version, near: LoadedModel) -> LoadedModel:
    span, core = (version.classifier_id, near.class_revision, version.class_revision), near.model.core
    rows = _class_rows(session, version.model_id, classes.defined_between(*span))
    new_ids = np.array([row.class_id for row in rows], np.int64)
    outdated = np.isin(near.class_ids, [*classes.ended_between(session, *span), *new_ids])
    class_ids = np.concatenate([near.class_ids, new_ids])
    kept = np.flatnonzero(np.concatenate([~outdated, np.ones(len(rows), bool)]))
    order = kept[np.argsort(class_ids[kept])]
    parts = [near.model.classes, _as_classes(rows, core)] if rows else [near.model.classes]
    names = [name for part in parts for name in part.names]
    # A registration only appends, and should not pay for a second copy of every record.
    chosen = slice(None) if np.array_equal(order, np.arange(len(class_ids))) else order
    arrays = (
        np.concatenate([getattr(part, key) for part in parts])[chosen] for key in ("prototypes", "seen", "records")
    )
    model = Model(core, Classes(tuple(names[position] for position in order.tolist()), *arrays))
    return replace(near, model=model, class_revision=version.class_revision, class_ids=class_ids[order])


def _stored_classes(
    session: Session, loaded: LoadedModel, pieces: Iterable[ColumnElement[bool]]
) -> dict[int, StoredClass]:
    heads = len(loaded.model.core.heads)
    return {
        row.class_id: StoredClass(row.prototype, row.seen, np.frombuffer(row.record, "<f4").reshape(heads, -1))
        for chosen in pieces
        for row in _class_rows(session, loaded.model_id, chosen)
    }


def _class_rows(session: Session, model_id: int, chosen: ColumnElement[bool]) -> _ClassRows:
    rows = session.execute(_CLASS_ROWS.where(chosen), {"model_id": model_id}).all()
    if any(row.record is None or zlib.crc32(row.record) != row.checksum for row in rows):
        raise _damaged()
    return sorted(rows, key=lambda row: row.class_id)


def _as_classes(rows: _ClassRows, core: Core) -> Classes:
    prototypes = np.frombuffer(b"".join(row.prototype for row in rows), "<f4").reshape(len(rows), -1)
    records = np.frombuffer(b"".join(row.record for row in rows), "<f4").reshape(len(rows), len(core.heads), -1)
    return Classes(tuple(row.name for row in rows), prototypes, np.array([row.seen for row in rows]), records)


def _damaged() -> CorruptDataError:
    return CorruptDataError("the classes of this version's model are damaged; restore a backup, or train again")


def _load_core(session: Session, version: Version) -> Core:
    content = blobs.read(session, session.get_one(StoredModel, version.model_id).core_blob_id)
    try:
        return archive.read_part(Core, content)
    except InvalidInputError:  # the checksums held, so this is just what its worker wrote
        raise NewerModelError(f"version {version.number} was trained by a newer release; upgrade this server") from None
