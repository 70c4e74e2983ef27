"""Copies all that is sound to a new database, and there removes whatever has lost a part."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy import Column, Connection, Table, delete, func, insert, select, update
from sqlalchemy.orm import Session

from zslserver.errors import AlreadyExistsError
from zslserver.store import blobs, classes, classifiers, encoders
from zslserver.store.damage import findings
from zslserver.store.damage.rows import SoundRows
from zslserver.store.damage.tables import ALL
from zslserver.store.database import Database, in_pieces
from zslserver.store.models import versions
from zslserver.store.samples import edits
from zslserver.store.tables import (
    Blob,
    BlobChunk,
    ClassDefinition,
    ConfirmedLabel,
    Sample,
    SampleBatch,
    SampleContent,
    TrafficRow,
    UndoStep,
    Version,
    Worker,
)
from zslserver.values import Split

_PARENT_KEYS = {key.column for table in ALL for key in table.foreign_keys}


@dataclass(frozen=True)
class Loss:
    """What a classifier lacks in the copy, beside any damaged versions."""

    name: str
    class_count: int
    sample_count: int
    live_version: int


def salvage(source: Database, target: Database) -> list[Loss]:
    """The target must be migrated, and empty. The queue is not copied, since a server queues open jobs again."""
    with source.read() as reading, target.write() as writing:
        if any(writing.execute(select(1).select_from(table).limit(1)).first() for table in ALL):
            raise AlreadyExistsError("the database to save to is not empty; give a new folder, or an empty database")
        copied = defaultdict[Column[Any], set[object]](set)
        for table in ALL:
            if table is not Worker.__table__:
                _copy(reading.connection(), writing.connection(), table, copied)
            if table is Blob.__table__:
                _rebuild_blobs(reading.connection(), writing.connection(), copied[table.c.id])
            _resume_ids(writing.connection(), table)
    losses = []
    for damaged in list(findings.damaged_classifiers(target)):
        with target.write() as session:
            losses.append(_remove_damage(session, damaged))
    for encoder in findings.damaged_encoders(target):
        with target.write() as session:
            encoder = encoders.get(session, encoder.id)
            blobs.discard(session, encoder.blob_id or 0)
            encoder.blob_id, encoder.width = None, 0
            encoders.fail(session, encoder, "its files were damaged; prepare it again")
    return losses


def _copy(source: Connection, target: Connection, table: Table, copied: dict[Column[Any], set[object]]) -> None:
    """`copied` has the keys of the parents so far. A row whose parent is lost is left out."""

    def has_parents(row: dict[str, Any]) -> bool:
        return all(
            row[key.parent.name] is None or row[key.parent.name] in copied[key.column] for key in table.foreign_keys
        )

    for piece in SoundRows(source, table):
        if rows := list(filter(has_parents, piece)):
            target.execute(insert(table), rows)
            for column in _PARENT_KEYS.intersection(table.columns):
                copied[column].update(row[column.name] for row in rows)


def _rebuild_blobs(source: Connection, target: Connection, blob_ids: set[object]) -> None:
    """One page holds hundreds of blobs' rows, which say nothing that their chunks' places do not."""
    counts = Counter[int]()
    for row in chain.from_iterable(SoundRows(source, Blob.metadata.tables[BlobChunk.__tablename__])):
        if row["blob_id"] not in blob_ids:
            counts[row["blob_id"]] = max(counts[row["blob_id"]], row["position"] + 1)
    if counts:
        target.execute(insert(Blob), [{"id": blob_id, "chunk_count": count} for blob_id, count in counts.items()])
    blob_ids.update(counts)


def _resume_ids(target: Connection, table: Table) -> None:
    if target.dialect.name != "sqlite" and (serial := table.autoincrement_column) is not None:
        target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, serial.name), func.max(serial))))


def _remove_damage(session: Session, damaged: findings.DamagedClassifier) -> Loss:
    """A class that fails its checksum stays, so that its samples keep their labels until it is given again."""
    classifier = classifiers.by_id(session, damaged.id)
    for piece in in_pieces(damaged.versions):
        session.execute(delete(Version).filter_by(classifier_id=damaged.id).where(Version.number.in_(piece)))
    if classifier.live_version in damaged.versions:
        earlier = versions.fallbacks(session, damaged.id, classifier.live_version)
        classifier.live_version = earlier[0].number if earlier else 0
    if lost_ids := [sample_id for batch in damaged.batches for sample_id in batch.sample_ids or ()]:
        classifier.sample_revision += 1
        edits.end_replaced(session, classifier, lost_ids)  # or the samples that they had replaced would come back
    for batch in damaged.batches:
        chunk_rows = session.get_one(SampleBatch, batch.id).chunk_rows
        for table in (Sample, SampleContent, ConfirmedLabel, TrafficRow):
            for piece in in_pieces(batch.chunks):
                session.execute(
                    delete(table).where(table.batch_id == batch.id, (table.position // chunk_rows).in_(piece))
                )
    named = select(ClassDefinition.class_id).filter_by(classifier_id=damaged.id)
    nameless = (
        update(Sample).filter_by(classifier_id=damaged.id).where(Sample.class_id > 0, Sample.class_id.not_in(named))
    )
    if damaged.lacks_classes:
        session.execute(nameless.values(class_id=None, split=Split.UNLABELED, test_unseen=False, corrected_at=None))
    session.execute(delete(UndoStep).filter_by(classifier_id=damaged.id))  # they may need what is lost
    class_count, sample_count = classifier.class_count, sum(classifier.sample_counts.values())
    classifier.class_count = len(classes.page(session, damaged.id, classifier.class_revision))
    classifier.sample_counts = findings.sample_counts(session, classifier)
    lost = class_count - classifier.class_count, sample_count - sum(classifier.sample_counts.values())
    return Loss(damaged.name, *lost, classifier.live_version)
