"""The samples that a version has learned from. A row is known by its features, whatever its id, split or upload."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask
from zslserver.service.records import MOST_EXAMPLES
from zslserver.store.database import Database
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.snapshots import NO_LOCATIONS, TRAIN, Locations, Snapshot, keys_of
from zslserver.store.tables import Job, StoredModel


@dataclass(frozen=True)
class TrainingSet:
    rows: int
    class_count: int
    digest: str


@dataclass(frozen=True)
class DataChange:
    added: int
    removed: int
    relabeled: int
    unchanged: int


@dataclass(frozen=True, eq=False)
class KnownRows:
    locations: Locations
    fingerprints: Indexes

    @property
    def labels(self) -> Indexes:
        return self.locations["class_id"]

    def __getitem__(self, chosen: np.ndarray) -> "KnownRows":
        return KnownRows(self.locations[chosen], self.fingerprints[chosen])

    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.fingerprints.tolist(), self.labels.tolist(), strict=True))


def training_set_of(fingerprints: Indexes, class_ids: Indexes) -> TrainingSet:
    pairs = np.column_stack([fingerprints, class_ids]).astype("<i8")
    digest = hashlib.sha256(pairs[np.lexsort(pairs.T)].tobytes()).hexdigest()
    return TrainingSet(len(class_ids), len(np.unique(class_ids)), digest)


def known_rows(database: Database, samples: Snapshot, locations: Locations) -> KnownRows:
    """`samples` must give the stored features, and not a tuned encoder's."""
    fingerprints = np.empty(len(locations), np.int64)
    for positions, rows in samples.stream(database, locations):
        fingerprints[positions] = fingerprints_of(rows)
    return KnownRows(locations, fingerprints)


def samples_at_training(database: Database, loaded: LoadedModel) -> Snapshot:
    with database.read() as session:
        job = session.get_one(Job, session.get_one(StoredModel, loaded.model_id).job_id)
    return Snapshot(loaded.classifier_id, loaded.model.core.feature_width, job.sample_revision, job.class_revision)


def trained_rows(database: Database, loaded: LoadedModel) -> KnownRows:
    return _training_rows(database, samples_at_training(database, loaded))


def learned_rows(database: Database, loaded: LoadedModel, sample_revision: int | None) -> KnownRows:
    """The rows of its training, and the examples that its unseen and scarce classes had at this revision."""
    then = samples_at_training(database, loaded)
    trained = _training_rows(database, then)
    if sample_revision in (None, then.revision):
        return trained
    assert sample_revision is not None
    later = replace(then, revision=sample_revision)
    takers = loaded.class_ids[~loaded.model.classes.seen | np.isin(loaded.class_ids, [*loaded.scarce])]
    with database.read() as session:
        found = later.newest_training_locations(session, takers.tolist(), MOST_EXAMPLES)
        trained_as = loaded.as_trained(session, found)
    # An upload's rows become examples only when their class next changes.
    for class_id, known in trained_as.items():
        if np.array_equal(known.record, loaded.known_class(class_id).record):
            del found[class_id]
    examples = known_rows(database, later, np.concatenate([NO_LOCATIONS, *found.values()]))
    again = set(keys_of(examples.locations))
    trained = trained[np.array([key not in again for key in keys_of(trained.locations)], bool)]
    return KnownRows(
        np.append(trained.locations, examples.locations), np.append(trained.fingerprints, examples.fingerprints)
    )


def are_learned(database: Database, loaded: LoadedModel, sample_revision: int | None, locations: Locations) -> Mask:
    """Mark the samples that `learned_rows` holds too."""
    if not len(locations):
        return np.zeros(0, bool)
    fingerprints = known_rows(database, samples_at_training(database, loaded), locations).fingerprints
    return np.isin(fingerprints, learned_rows(database, loaded, sample_revision).fingerprints)


def data_change(old: KnownRows, new: KnownRows) -> DataChange:
    unchanged = (Counter(old.pairs()) & Counter(new.pairs())).total()
    shared = (Counter(old.fingerprints.tolist()) & Counter(new.fingerprints.tolist())).total()
    return DataChange(len(new.labels) - shared, len(old.labels) - shared, shared - unchanged, unchanged)


@lru_cache(maxsize=4)  # a snapshot never changes, and one look at a version asks for its rows several times
def _training_rows(database: Database, samples: Snapshot) -> KnownRows:
    with database.read() as session:
        locations = samples.locations(session, TRAIN)
    return known_rows(database, samples, locations)


def fingerprints_of(rows: Floats) -> Indexes:
    digests = (hashlib.blake2b(row.astype("<f4", copy=False).tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), "<i8")
