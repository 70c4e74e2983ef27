"""A row is known by a hash of its features, whatever its id, split or upload.

A model is judged by the training and test samples that there were when it was trained. Before any of those is erased,
the model is given their hashes and labels to keep.
"""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from zslengine.arrays import Floats, Indexes
from zslserver.errors import CorruptDataError, NotFoundError, damaged
from zslserver.store import checksums
from zslserver.store.database import Database
from zslserver.store.samples.chunks import ErasedError
from zslserver.store.samples.snapshots import NO_LOCATIONS, Locations, Snapshot, by_chunk
from zslserver.store.tables import Classifier, Job, Sample, StoredModel
from zslserver.values import Split


@dataclass(frozen=True, eq=False)
class KnownRows:
    locations: Locations
    fingerprints: Indexes

    @property
    def labels(self) -> Indexes:
        return self.locations["class_id"]

    def __getitem__(self, chosen: np.ndarray) -> "KnownRows":
        return KnownRows(self.locations[chosen], self.fingerprints[chosen])

    def __add__(self, other: "KnownRows") -> "KnownRows":
        return KnownRows(np.append(self.locations, other.locations), np.append(self.fingerprints, other.fingerprints))

    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.fingerprints.tolist(), self.labels.tolist(), strict=True))


def fingerprints_of(rows: Floats) -> Indexes:
    digests = (hashlib.blake2b(row.astype("<f4", copy=False).tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), "<i8")


def known_rows(
    database: Database, samples: Snapshot, locations: Locations, skipping: tuple[type[Exception], ...] = ()
) -> KnownRows:
    """`samples` must give the stored features, and not a tuned encoder's. `skipping` errors leaves out their chunks."""
    fingerprints, is_read = np.empty(len(locations), np.int64), np.zeros(len(locations), bool)
    for positions in by_chunk(locations):
        with suppress(*skipping):
            fingerprints[positions] = fingerprints_of(samples.rows(database, locations[positions]))
            is_read[positions] = True
    return KnownRows(locations, fingerprints)[is_read]


def samples_at_training(session: Session, model_id: int) -> Snapshot:
    query = select(Classifier.id, Classifier.feature_width, Job.sample_revision, Job.class_revision)
    found = session.execute(query.join_from(Classifier, Job).join(StoredModel).where(StoredModel.id == model_id))
    if (row := found.one_or_none()) is None:
        raise NotFoundError("the version has been deleted; list the versions")
    return Snapshot(*row)


@lru_cache(maxsize=6)  # they never change, and one look at a version asks for them several times
def at_training(database: Database, model_id: int, split: Split) -> KnownRows:
    """The training or test samples that there were when a model's job was submitted. Some may be erased by now."""
    try:
        return _at_training(database, model_id, split)
    except ErasedError:  # so the model has its own by now
        return _at_training(database, model_id, split)


def models_that_keep_none(session: Session, classifier_id: int, before_revision: int) -> list[int]:
    query = select(StoredModel.id).filter_by(classifier_id=classifier_id, known_rows_checksum=None)
    return list(session.scalars(query.join(Job).where(Job.sample_revision < before_revision)))


def keep(database: Database, model_id: int) -> None:
    """Damaged samples are left out: to delete them is their cure, and must not wait for them to be read."""
    arrays, content = dict[str, np.ndarray](), io.BytesIO()
    for split in (Split.TRAIN, Split.TEST):
        rows = _at_training(database, model_id, split, skipping=(CorruptDataError,))
        arrays |= {f"{split.value}.{name}": rows.locations[name] for name in NO_LOCATIONS.dtype.names or ()}
        arrays[f"{split.value}.fingerprint"] = rows.fingerprints
    np.savez_compressed(content, allow_pickle=False, **arrays)
    keeping = update(StoredModel).filter_by(id=model_id, known_rows_checksum=None)
    data = content.getvalue()
    with database.write() as session:  # it may use the disk's margin, since no room is freed until it is stored
        session.connection().execute(keeping.values(known_rows=data, known_rows_checksum=checksums.of(data)))


def _at_training(
    database: Database, model_id: int, split: Split, skipping: tuple[type[Exception], ...] = ()
) -> KnownRows:
    with database.read() as session:
        samples = samples_at_training(session, model_id)
        kept = select(StoredModel.known_rows, StoredModel.known_rows_checksum).filter_by(id=model_id)
        data, checksum = session.execute(kept).one()
        if data is not None:
            return _unpacked(data, checksum, split)
        locations = samples.locations(session, Sample.split == split)
    return known_rows(database, samples, locations, skipping)


def _unpacked(data: bytes, checksum: int | None, split: Split) -> KnownRows:
    if not checksums.holds(checksum, data):
        raise damaged("this version's list of its samples", "train again")
    with np.load(io.BytesIO(data)) as arrays:
        fingerprints = arrays[f"{split.value}.fingerprint"]
        locations = np.empty(len(fingerprints), NO_LOCATIONS.dtype)
        for name in NO_LOCATIONS.dtype.names or ():
            locations[name] = arrays[f"{split.value}.{name}"]
    return KnownRows(locations, fingerprints)
