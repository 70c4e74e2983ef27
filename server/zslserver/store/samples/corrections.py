"""The samples that are corrections. The mark is on a sample's row, so it ends and comes back with that row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import Select, select, update
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslserver.store.samples.snapshots import LOCATION, TRAIN, Locations, Snapshot, by_chunk, rows_of_chunk
from zslserver.store.tables import Job, Sample, SampleBatch, SampleContent, StoredModel

_TEXTS_AT_ONCE = 256


def mark_training_samples(session: Session, batch_id: int, revision: int) -> None:
    session.connection().execute(update(Sample).where(Sample.batch_id == batch_id, TRAIN).values(corrected_at=revision))


def newest(session: Session, samples: Snapshot, count: int) -> Locations:
    """The newest comes first."""
    columns = SampleBatch.blob_id, SampleBatch.chunk_rows, Sample.position, Sample.class_id
    return np.fromiter(map(tuple, session.execute(_newest(samples, count, *columns))), LOCATION)


def newest_texts(session: Session, samples: Snapshot, count: int) -> Iterator[str | None]:
    """The text of each of `newest`, or None if it has none."""
    text = select(SampleContent.data).filter_by(batch_id=Sample.batch_id, position=Sample.position, is_image=False)
    query = _newest(samples, count, text.scalar_subquery()).execution_options(yield_per=_TEXTS_AT_ONCE)
    return (None if data is None else data.decode() for data in session.scalars(query))


def some_training_rows(session: Session, samples: Snapshot, model_id: int, most: int) -> Floats:
    """Rows that a model was trained on, from end to end. Every server draws the same ones."""
    job = session.scalars(select(Job).join(StoredModel).where(StoredModel.id == model_id)).one()
    trained_on = Snapshot(samples.classifier_id, samples.feature_width, job.sample_revision, job.class_revision)
    locations = trained_on.locations(session, TRAIN)
    chosen = np.linspace(0, len(locations), min(most, len(locations)), endpoint=False).astype(np.int64)
    return rows_at(session, samples.feature_width, locations[chosen])


def rows_at(session: Session, width: int, locations: Locations) -> Floats:
    """Like `Snapshot.rows`, inside the caller's transaction."""
    rows = np.empty((len(locations), width), np.float32)
    for positions in by_chunk(locations):
        rows[positions] = rows_of_chunk(session, width, locations[positions])
    return rows


def _newest(samples: Snapshot, count: int, *columns: Any) -> Select[*tuple[Any, ...]]:
    query = samples.look_up(*columns).where(Sample.corrected_at.is_not(None))
    return query.order_by(Sample.corrected_at.desc(), Sample.batch_id.desc(), Sample.position.desc()).limit(count)
