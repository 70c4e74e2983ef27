"""What a job with `+tune` does differently: it reads texts beside the vectors, and may yield an encoder."""

from pathlib import Path

import numpy as np

from zslengine import Monitor
from zslserver import processes
from zslserver.serving.encoding.encoders import loaded_from
from zslserver.serving.encoding.samples import as_read_by
from zslserver.serving.encoding.tuned import TunedEncoder
from zslserver.store import encoders
from zslserver.store.database import Database
from zslserver.store.samples import contents
from zslserver.store.samples.cache import ROWS_A_CLASS
from zslserver.store.samples.snapshots import TEST, Locations, Snapshot, keys_of
from zslserver.values import Purpose


def with_texts(database: Database, locations: Locations) -> tuple[Locations, list[str]]:
    """Leave out the samples whose text is gone, since they were deleted or replaced after the job was submitted."""
    keys = keys_of(locations)
    with database.read() as session:
        texts = contents.texts(session, keys)
    return locations[np.array([key in texts for key in keys], bool)], [*texts.values()]


def unpack_encoder(database: Database, classifier_id: int, folder: Path) -> None:
    with database.read() as session:
        blob_id = encoders.used_by(session, classifier_id)[Purpose.SAMPLES].blob_id
    assert blob_id is not None
    with encoders.opened(database, blob_id) as archive:
        archive.extractall(folder)


def loaded_with_vectors(database: Database, folder: Path, samples: Snapshot, monitor: Monitor) -> TunedEncoder:
    """Load the tuned encoder, and have it read now the samples that registering a class and evaluating will need."""
    encoder = TunedEncoder(loaded_from(folder, "cpu", "the tuned encoder"), "cpu", processes.usable_cores(), {})
    with database.read() as session:
        of_each_class = samples.some_locations(session, samples.labelled_class_ids(session), ROWS_A_CLASS)
        locations = np.concatenate([of_each_class, samples.locations(session, TEST)])
    locations = locations[: encoder.most_remembered * 3 // 4]  # the rest is for later samples
    for positions, _ in as_read_by(encoder, samples, skips_textless=True).stream(database, locations):
        monitor.report(int(positions[-1]) + 1, len(locations))
    return encoder
