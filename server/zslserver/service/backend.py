"""What the operations of one serving process share."""

import threading
from dataclasses import dataclass, field

from zslserver.serving.encoders import LoadedEncoders
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry
from zslserver.serving.single_rows import SingleRows
from zslserver.serving.traffic import TrafficPicker
from zslserver.store.database import Database
from zslserver.store.samples.cache import SampleCache
from zslserver.store.training.queue import JobQueue


@dataclass(frozen=True)
class Backend:
    database: Database
    registry: Registry
    pinned: PinnedVersions
    encoders: LoadedEncoders
    queue: JobQueue
    most_job_bytes: int
    stopping: threading.Event
    single_rows: SingleRows = field(default_factory=SingleRows)  # only for the HTTP port's event loop
    open_watches: set[object] = field(default_factory=set)
    sample_cache: SampleCache = field(default_factory=SampleCache)
    traffic: TrafficPicker = field(default_factory=TrafficPicker)
