"""A few samples of each class, kept as they are read, since one registration often follows another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zslengine.arrays import Floats, Indexes
from zslserver.store import blobs
from zslserver.store.database import Database
from zslserver.store.samples.contents import RowKey
from zslserver.store.samples.snapshots import NO_LOCATIONS, Locations, Snapshot, keys_of

ROWS_A_CLASS = 32
_MOST_BYTES = 64 << 20


class CachedSamples:
    """Samples never change within a revision, so threads that race here only repeat work."""

    def __init__(self, database: Database, samples: Snapshot) -> None:
        self.samples, self._database = samples, database
        self._locations: dict[int, Locations] = {}
        self._rows: dict[RowKey, Floats] = {}
        self._chunk_sizes: dict[tuple[int, int], int] = {}
        with database.read() as session:
            self.class_ids: Indexes = np.array(samples.labelled_class_ids(session), np.int64)

    def locations(self, class_ids: Sequence[int]) -> Locations:
        if missing := [class_id for class_id in class_ids if class_id not in self._locations]:
            with self._database.read() as session:
                found = self.samples.some_locations(session, missing, ROWS_A_CLASS)
            self._locations |= {class_id: found[found["class_id"] == class_id] for class_id in missing}
        return np.concatenate([NO_LOCATIONS, *(self._locations[class_id] for class_id in class_ids)])

    def chunk_sizes(self, chunks: Sequence[tuple[int, int]]) -> list[int]:
        if missing := {chunk[0] for chunk in chunks if chunk not in self._chunk_sizes}:
            with self._database.read() as session:
                self._chunk_sizes |= blobs.chunk_sizes(session, missing)
        return [self._chunk_sizes.get(chunk, 0) for chunk in chunks]

    def rows(self, locations: Locations) -> Floats:
        keys, width = keys_of(locations), self.samples.feature_width
        missing = locations[np.array([key not in self._rows for key in keys], bool)]
        new = dict(zip(keys_of(missing), self.samples.rows(self._database, missing), strict=True))
        if 4 * width * (len(self._rows) + len(new)) <= _MOST_BYTES:
            self._rows |= new
        return np.array([new[key] if key in new else self._rows[key] for key in keys], np.float32).reshape(-1, width)


class SampleCache:
    """It holds only the samples that were last asked for."""

    def __init__(self) -> None:
        self._last: CachedSamples | None = None

    def of(self, database: Database, samples: Snapshot) -> CachedSamples:
        samples, last = replace(samples, class_revision=0), self._last  # a new class changes no sample
        if last is None or last.samples != samples:
            last = self._last = CachedSamples(database, samples)
        return last
