"""What new classes take from the others, judged on few enough stored rows to keep a registration quick."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from sqlalchemy.orm import Session

from zslengine.arrays import Indexes
from zslengine.evaluation.taken_rows import TakenRows, nearest_first, taken_rows
from zslserver.service.backend import Backend
from zslserver.serving.samples import as_read_by
from zslserver.store import blobs
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.snapshots import Locations, Snapshot, keys_of

ROWS_A_CLASS = 32
# One new class may cost this much. Several may cost that many times as much, up to a point.
_MOST_CLASSES, _MOST_BYTES = 32, 12 << 20
_MOST_MULTIPLE = 8
_BYTES_A_QUERY = 128 << 10  # what reading even a tiny chunk costs


def taken_by(backend: Backend, loaded: LoadedModel, samples: Snapshot, names: Sequence[str]) -> TakenRows:
    """The labels of test samples count too. Like any score, this changes no model."""
    newcomers = np.array([loaded.model.classes.positions[name] for name in names])
    with backend.database.read() as session:
        locations, tuned = _at_risk(session, loaded, samples, newcomers), backend.registry.tuned.of(session, loaded)
    if tuned:  # encoding the others would take seconds
        locations = locations[np.array([key in tuned.remembered for key in keys_of(locations)], bool)]
    labels = np.searchsorted(loaded.class_ids, locations["class_id"])
    return taken_rows(loaded.model, newcomers, as_read_by(tuned, samples).rows(backend.database, locations), labels)


def _at_risk(session: Session, loaded: LoadedModel, samples: Snapshot, newcomers: Indexes) -> Locations:
    """Choose rows from the nearest classes first, as far as the chunks that hold them can be read in time."""
    multiple = min(len(newcomers), _MOST_MULTIPLE)
    others = np.setdiff1d(np.flatnonzero(np.isin(loaded.class_ids, samples.labelled_class_ids(session))), newcomers)
    nearest = loaded.class_ids[nearest_first(loaded.model, newcomers, others)][: multiple * _MOST_CLASSES]
    locations = samples.some_locations(session, nearest.tolist(), ROWS_A_CLASS)
    chunks = [(blob_id, position // chunk_rows) for blob_id, chunk_rows, position, _ in locations.tolist()]
    sizes, order = blobs.chunk_sizes(session, {blob_id for blob_id, _ in chunks}), list(dict.fromkeys(chunks))
    costs = accumulate(sizes.get(chunk, 0) + _BYTES_A_QUERY for chunk in order)
    affordable = {chunk for chunk, cost in zip(order, costs, strict=True) if cost <= multiple * _MOST_BYTES}
    return locations[np.array([chunk in affordable for chunk in chunks], bool)]
