"""The samples that a version has learned from."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from zslengine.arrays import Indexes, Mask
from zslserver.service.records import MOST_EXAMPLES
from zslserver.store.database import Database
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.chunks import ErasedError
from zslserver.store.samples.fingerprints import KnownRows, at_training, known_rows, samples_at_training
from zslserver.store.samples.snapshots import NO_LOCATIONS, Locations, are_among
from zslserver.values import Split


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


def training_set_of(fingerprints: Indexes, class_ids: Indexes) -> TrainingSet:
    pairs = np.column_stack([fingerprints, class_ids]).astype("<i8")
    digest = hashlib.sha256(pairs[np.lexsort(pairs.T)].tobytes()).hexdigest()
    return TrainingSet(len(class_ids), len(np.unique(class_ids)), digest)


def trained_rows(database: Database, loaded: LoadedModel) -> KnownRows:
    return at_training(database, loaded.model_id, Split.TRAIN)


def learned_rows(database: Database, loaded: LoadedModel, sample_revision: int | None) -> KnownRows:
    """The rows of its training, and the examples that its unseen and scarce classes had at this revision.

    An example that came after the training no longer counts once it is erased.
    """
    trained = trained_rows(database, loaded)
    with database.read() as session:
        then = samples_at_training(session, loaded.model_id)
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
    examples = known_rows(database, later, np.concatenate([NO_LOCATIONS, *found.values()]), skipping=(ErasedError,))
    return trained[~are_among(trained.locations, examples.locations)] + examples


def are_learned(database: Database, loaded: LoadedModel, sample_revision: int | None, locations: Locations) -> Mask:
    """Mark the samples that `learned_rows` holds too."""
    if not len(locations):
        return np.zeros(0, bool)
    with database.read() as session:
        samples = samples_at_training(session, loaded.model_id)
    fingerprints = known_rows(database, samples, locations).fingerprints
    return np.isin(fingerprints, learned_rows(database, loaded, sample_revision).fingerprints)


def data_change(old: KnownRows, new: KnownRows) -> DataChange:
    unchanged = (Counter(old.pairs()) & Counter(new.pairs())).total()
    shared = (Counter(old.fingerprints.tolist()) & Counter(new.fingerprints.tolist())).total()
    return DataChange(len(new.labels) - shared, len(old.labels) - shared, shared - unchanged, unchanged)
