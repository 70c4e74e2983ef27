"""Trained models: a core in a blob, a record for each class, and the rankings that training made."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from zslengine import archive
from zslengine.arrays import Floats, Mask, blocks
from zslengine.classes import Classes
from zslengine.errors import InvalidInputError
from zslengine.hardness import RankedClass, Ranking
from zslengine.model import Core, Model
from zslengine.training import TrainingResult
from zslserver.errors import CorruptDataError, NewerModelError
from zslserver.store import blobs, classes
from zslserver.store.database import Database
from zslserver.store.jobs import Attempt
from zslserver.store.tables import ClassDefinition, ClassRecord, StoredModel, StoredRanking, Version


def store(database: Database, attempt: Attempt, result: TrainingResult, definitions: Sequence[ClassDefinition]) -> int:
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
        )
        session.add(stored)
        session.flush()
        for position, ranking in enumerate(result.rankings):
            session.add(StoredRanking(model_id=stored.id, position=position, **asdict(ranking)))
    own = result.model.classes
    for block in blocks(len(definitions), own.records[0].size):
        with database.write_piece() as session:
            attempt.job(session)
            add_records(session, stored.id, definitions[block], own.records[block], own.seen[block])
    return stored.id


def add_records(
    session: Session, model_id: int, definitions: Sequence[ClassDefinition], records: Floats, seen: Mask
) -> None:
    encoded = (record.astype("<f4").tobytes() for record in records)
    rows = [
        {"model_id": model_id, "definition_id": own.id, "seen": is_seen, "record": data, "checksum": zlib.crc32(data)}
        for own, data, is_seen in zip(definitions, encoded, seen.tolist(), strict=True)
    ]
    session.execute(insert(ClassRecord), rows)


def load(session: Session, version: Version, core: Core | None = None) -> Model:
    """Pass `core` if another version of the same model is at hand."""
    if core is None:
        core = _load_core(session, version)
    query = (
        select(
            ClassDefinition.name, ClassDefinition.prototype, ClassRecord.seen, ClassRecord.record, ClassRecord.checksum
        )
        .join_from(ClassDefinition, ClassRecord)
        .where(ClassRecord.model_id == version.model_id)
        .where(classes.defined_at(version.classifier_id, version.class_revision))
        .order_by(ClassDefinition.class_id)
    )
    rows = session.execute(query).all()
    if len(rows) != version.class_count or any(zlib.crc32(row.record) != row.checksum for row in rows):
        raise CorruptDataError(f"the classes of version {version.number} are damaged; restore a backup, or train again")
    prototypes = np.frombuffer(b"".join(row.prototype for row in rows), "<f4").reshape(len(rows), -1)
    records = np.frombuffer(b"".join(row.record for row in rows), "<f4").reshape(len(rows), len(core.heads), -1)
    return Model(
        core, Classes(tuple(row.name for row in rows), prototypes, np.array([row.seen for row in rows]), records)
    )


def rankings(session: Session, model_id: int) -> list[Ranking]:
    stored = session.scalars(select(StoredRanking).filter_by(model_id=model_id).order_by(StoredRanking.position))
    return [Ranking(row.metric, tuple(RankedClass(**entry) for entry in row.classes), row.round) for row in stored]


def _load_core(session: Session, version: Version) -> Core:
    content = blobs.read(session, session.get_one(StoredModel, version.model_id).core_blob_id)
    try:
        return archive.read_part(Core, content)
    except InvalidInputError:  # the checksums held, so this is just what its worker wrote
        raise NewerModelError(f"version {version.number} was trained by a newer release; upgrade this server") from None
