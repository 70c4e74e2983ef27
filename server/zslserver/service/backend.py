"""What the operations of one serving process share."""

import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from zslengine.evaluation.neighbours import Neighbours
from zslserver.serving.answers.single_rows import SingleRows
from zslserver.serving.encoding.encoders import LoadedEncoders
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.rankings import RankingCache
from zslserver.serving.registry import Registry
from zslserver.serving.traffic import TrafficPicker
from zslserver.store.database import Database
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.cache import SampleCache
from zslserver.store.training.queue import JobQueue


@dataclass(frozen=True)
class Backend:
    database: Database
    registry: Registry
    pinned: PinnedVersions
    encoders: LoadedEncoders
    queue: JobQueue
    most_job_bytes: int | None
    stopping: threading.Event
    single_rows: SingleRows = field(default_factory=SingleRows)  # only for the HTTP port's event loop
    open_watches: set[object] = field(default_factory=set)
    sample_cache: SampleCache = field(default_factory=SampleCache)
    # What the registration that made a loaded model found, for the next one to start from.
    last_neighbours: WeakKeyDictionary[LoadedModel, Neighbours | None] = field(default_factory=WeakKeyDictionary)
    rankings: RankingCache = field(default_factory=RankingCache)
    traffic: TrafficPicker = field(default_factory=TrafficPicker)
