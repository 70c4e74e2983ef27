"""The samples that are corrections. The mark is on a sample's row, so it ends and comes back with that row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import Select, select, update
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslserver.store.samples import contents
from zslserver.store.samples.fingerprints import samples_at_training
from zslserver.store.samples.snapshots import LOCATION, TRAIN, Locations, Snapshot, rows_at
from zslserver.store.tables import Sample, SampleBatch, SampleContent, StoredModel

_TEXTS_AT_ONCE = 256


def mark_training_samples(session: Session, batch_id: int, revision: int) -> None:
    session.connection().execute(update(Sample).where(Sample.batch_id == batch_id, TRAIN).values(corrected_at=revision))


def newest(session: Session, samples: Snapshot, count: int) -> Locations:
    """The newest comes first."""
    columns = SampleBatch.blob_id, SampleBatch.chunk_rows, Sample.position, Sample.class_id
    return np.fromiter(map(tuple, session.execute(_newest(samples, count, *columns))), LOCATION)


def newest_texts(session: Session, samples: Snapshot, count: int) -> Iterator[str | None]:
    """The text of each of `newest`, or None if it has none."""
    its_text = select().select_from(SampleContent).filter_by(batch_id=Sample.batch_id, position=Sample.position)
    its_text = its_text.where(~SampleContent.is_image)
    columns = (its_text.add_columns(part).scalar_subquery() for part in (SampleContent.data, SampleContent.checksum))
    rows = session.execute(_newest(samples, count, *columns).execution_options(yield_per=_TEXTS_AT_ONCE))
    return (None if data is None else contents.checked(data, checksum).decode() for data, checksum in rows)


def some_training_rows(session: Session, samples: Snapshot, model_id: int, most: int) -> Floats:
    """Rows that a model was trained on, from end to end. If too many are erased, today's stand in for them."""
    locations = samples_at_training(session, model_id).locations(session, TRAIN)
    if len(locations) < most and session.get_one(StoredModel, model_id).known_rows_checksum is not None:
        locations = samples.locations(session, TRAIN)
    chosen = np.linspace(0, len(locations), min(most, len(locations)), endpoint=False).astype(np.int64)
    return rows_at(session, samples.feature_width, locations[chosen])


def _newest(samples: Snapshot, count: int, *columns: Any) -> Select[*tuple[Any, ...]]:
    query = samples.look_up(*columns).where(Sample.corrected_at.is_not(None))
    return query.order_by(Sample.corrected_at.desc(), Sample.batch_id.desc(), Sample.position.desc()).limit(count)
