"""What new classes take from the others, judged on few enough stored rows to keep a registration quick."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from zslengine.evaluation.taken_rows import TakenRows, nearest_first, taken_rows
from zslserver.service.backend import Backend
from zslserver.serving.encoding.samples import as_read_by
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.cache import CachedSamples
from zslserver.store.samples.snapshots import Locations, Snapshot, keys_of

# One new class may cost this much. Several may cost that many times as much, up to a point.
_MOST_CLASSES, _MOST_BYTES = 32, 12 << 20
_MOST_MULTIPLE = 8
_FULL_WIDTH, _FEWEST_CLASSES = 512, 8  # wider rows cost more to score, so fewer classes are checked
_BYTES_A_QUERY = 128 << 10  # what reading even a tiny chunk costs


def taken_by(backend: Backend, loaded: LoadedModel, samples: Snapshot, names: Sequence[str]) -> TakenRows:
    """The labels of test samples count too. Like any score, this changes no model."""
    model, cached = loaded.model, backend.sample_cache.of(backend.database, samples)
    newcomers, multiple = np.array([model.classes.positions[name] for name in names]), min(len(names), _MOST_MULTIPLE)
    others = np.setdiff1d(np.flatnonzero(np.isin(loaded.class_ids, cached.class_ids)), newcomers)
    count = int(np.clip(_MOST_CLASSES * _FULL_WIDTH // model.core.feature_width, _FEWEST_CLASSES, _MOST_CLASSES))
    nearest = nearest_first(model, newcomers, others)[: multiple * count]
    locations = cached.locations(loaded.class_ids[nearest].tolist())
    with backend.database.read() as session:
        tuned = backend.registry.tuned.of(session, loaded)
    if tuned:  # encoding the rows that it does not remember would take seconds
        locations = locations[np.array([key in tuned.remembered for key in keys_of(locations)], bool)]
        rows = as_read_by(tuned, samples).rows(backend.database, locations)
    else:
        locations = _affordable(cached, locations, multiple * _MOST_BYTES)
        rows = cached.rows(locations)
    return taken_rows(model, newcomers, rows, np.searchsorted(loaded.class_ids, locations["class_id"]))


def _affordable(cached: CachedSamples, locations: Locations, most_bytes: int) -> Locations:
    """Keep the rows in the chunks that come first. Cached ones count too, so that a retry gets the same answer."""
    chunks = [(blob_id, position // chunk_rows) for blob_id, chunk_rows, position, _ in locations.tolist()]
    order = list(dict.fromkeys(chunks))
    costs = accumulate(size + _BYTES_A_QUERY for size in cached.chunk_sizes(order))
    affordable = {chunk for chunk, cost in zip(order, costs, strict=True) if cost <= most_bytes}
    return locations[np.array([chunk in affordable for chunk in chunks], bool)]
