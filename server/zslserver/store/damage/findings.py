"""Names the classes, versions, samples and encoders that are damaged, by reading each as the product would.

Each look has a transaction of its own, and starts by finding its subject again, so servers may be at work meanwhile.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from sqlalchemy import func, select
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from zslserver.errors import CorruptDataError, NewerModelError, NotFoundError
from zslserver.store import blobs, checksums, classes, classifiers
from zslserver.store.database import Database
from zslserver.store.models import loading, versions
from zslserver.store.samples import sample_ids
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import (
    Blob,
    Classifier,
    Sample,
    SampleBatch,
    SampleContent,
    StoredEncoder,
    StoredModel,
    Tuning,
    Version,
)

_CONTENTS_A_PIECE = 64

Result = TypeVar("Result")


@dataclass(frozen=True)
class DamagedBatch:
    id: int
    revision: int
    chunks: list[int]  # those whose features cannot be read
    sample_ids: list[str] | None  # of today's samples that lack their features or content; None if that cannot be told


@dataclass(frozen=True)
class DamagedClassifier:
    id: int
    name: str
    live_version: int
    class_names: list[str]
    lacks_classes: bool
    versions: list[int]
    batches: list[DamagedBatch]
    lacks_samples: bool


def damaged_classifiers(database: Database) -> Iterator[DamagedClassifier]:
    with database.read() as session:
        found = session.scalars(select(Classifier).where(Classifier.name.is_not(None)).order_by(Classifier.id)).all()
    for classifier in found:
        parts = (
            *(_looked(database, partial(_damaged_classes, classifier.id)) or ([], True)),
            _damaged_versions(database, classifier),
            list(_damaged_batches(database, classifier.id)),
            not _looked(database, partial(_has_all_samples, classifier.id)),
        )
        if any(parts) and _looked(database, partial(_exists, classifier.id)):
            yield DamagedClassifier(classifier.id, classifier.name or "", classifier.live_version, *parts)


def damaged_encoders(database: Database) -> list[StoredEncoder]:
    with database.read() as session:
        found = session.scalars(select(StoredEncoder).order_by(StoredEncoder.id)).all()
    return [encoder for encoder in found if not _looked(database, partial(_read_blobs, [encoder.blob_id]))]


def sample_counts(session: Session, classifier: Classifier) -> dict[str, int]:
    query = Snapshot.of(classifier).select(Sample.split, func.count()).group_by(Sample.split)
    return dict(session.execute(query).all())


def _looked(database: Database, look: Callable[[Session], Result]) -> Result | None:
    """Return None if the look meets damage."""
    with suppress(CorruptDataError, NoResultFound, NotFoundError), database.read() as session:
        return look(session)
    return None


def _exists(classifier_id: int, session: Session) -> bool:
    return session.scalar(select(Classifier.name).filter_by(id=classifier_id)) is not None


def _damaged_classes(classifier_id: int, session: Session) -> tuple[list[str], bool]:
    """The names of those that fail their checksums, and whether any are missing."""
    classifier = classifiers.by_id(session, classifier_id)
    rows = classes.page(session, classifier_id, classifier.class_revision)
    return [row.name for row in rows if not classes.is_sound(row)], len(rows) != classifier.class_count


def _has_all_samples(classifier_id: int, session: Session) -> bool:
    classifier = classifiers.by_id(session, classifier_id)
    return Counter(sample_counts(session, classifier)) == Counter(classifier.sample_counts)


def _damaged_versions(database: Database, classifier: Classifier) -> list[int]:
    numbers, damaged = defaultdict[int, list[int]](list), list[int]()

    def list_versions(session: Session) -> bool:
        query = select(Version.model_id, Version.number).filter_by(classifier_id=classifier.id)
        for model_id, number in session.execute(query.order_by(Version.number)).all():
            numbers[model_id].append(number)
        live = classifiers.by_id(session, classifier.id).live_version
        return not live or any(live in of_model for of_model in numbers.values())

    if not _looked(database, list_versions):
        damaged.append(classifier.live_version)
    last: loading.LoadedModel | None = None  # from which the next version reads only what differs

    def load(number: int, session: Session) -> bool:
        nonlocal last
        if version := session.get(Version, (classifier.id, number)):
            with suppress(NewerModelError):
                last = loading.load(session, version, last)
        return True

    for model_id, of_model in numbers.items():
        is_sound = _looked(database, partial(_read_model, model_id))
        damaged += [number for number in of_model if not (is_sound and _looked(database, partial(load, number)))]
    return sorted(damaged)


def _read_model(model_id: int, session: Session) -> bool:
    if session.scalar(select(Version.number).filter_by(model_id=model_id).limit(1)) is None:
        return True
    versions.out_of_fold(session, model_id)
    model, tuning = session.get_one(StoredModel, model_id), session.get(Tuning, model_id)
    tuned = [tuning.encoder_blob_id, tuning.vectors_blob_id] if tuning else []
    knows_rows = checksums.holds(model.known_rows_checksum, model.known_rows)
    return knows_rows and _read_blobs([model.core_blob_id, *tuned], session)


def _read_blobs(blob_ids: Sequence[int | None], session: Session) -> bool:
    for blob in session.scalars(select(Blob).where(Blob.id.in_(blob_ids), Blob.expires_at.is_(None))).all():
        for position in range(blob.chunk_count):
            blobs.read_chunk(session, blob.id, position)
    return True


def _damaged_batches(database: Database, classifier_id: int) -> Iterator[DamagedBatch]:
    """If the batches cannot be listed, the samples cannot be counted either, and that is reported."""
    for batch in _looked(database, partial(_batches_of, classifier_id)) or ():
        chunks = _looked(database, partial(_chunks_of, batch))
        lost = [chunk for chunk in chunks or () if not _looked(database, partial(_read_chunk, batch, chunk))]
        positions = _looked(database, partial(_damaged_contents, batch))
        if chunks is None or positions is None:
            yield DamagedBatch(batch.id, batch.revision or 0, lost, None)
        elif lost or positions:
            positions += [chunk * batch.chunk_rows + offset for chunk in lost for offset in range(batch.chunk_rows)]
            ids = _looked(database, partial(_ids_at, batch, positions))
            yield DamagedBatch(batch.id, batch.revision or 0, lost, ids)


def _batches_of(classifier_id: int, session: Session) -> Sequence[SampleBatch]:
    query = select(SampleBatch).filter_by(classifier_id=classifier_id).where(SampleBatch.revision.is_not(None))
    return session.scalars(query.order_by(SampleBatch.revision)).all()


def _chunks_of(batch: SampleBatch, session: Session) -> Sequence[int]:
    return session.scalars(select(Sample.position // batch.chunk_rows).filter_by(batch_id=batch.id).distinct()).all()


def _damaged_contents(batch: SampleBatch, session: Session) -> list[int]:
    query = select(SampleContent.position, SampleContent.checksum, SampleContent.data).filter_by(batch_id=batch.id)
    rows = session.execute(query.execution_options(yield_per=_CONTENTS_A_PIECE))
    return [position for position, checksum, data in rows if not checksums.holds(checksum, data)]


def _ids_at(batch: SampleBatch, positions: Sequence[int], session: Session) -> list[str]:
    samples = Snapshot.of(classifiers.by_id(session, batch.classifier_id))
    return [*map(sample_ids.of, sample_ids.rows_in_places(session, samples, [(batch.id, at) for at in set(positions)]))]


def _read_chunk(batch: SampleBatch, chunk: int, session: Session) -> bool:
    in_chunk = Sample.position.between(chunk * batch.chunk_rows, (chunk + 1) * batch.chunk_rows - 1)
    if session.scalar(select(Sample.position).filter_by(batch_id=batch.id).where(in_chunk).limit(1)) is not None:
        blobs.read_chunk(session, batch.blob_id, chunk)
    return True
