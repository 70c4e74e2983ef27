"""A batch of samples, whether it comes as an upload or as the examples in a change of classes."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from zslapi.limits import MOST_CORRECTIONS_A_CALL, MOST_SAMPLES
from zslengine.arrays import Floats
from zslserver.errors import LimitError
from zslserver.store import blobs
from zslserver.store.database import Database, unplanned
from zslserver.store.samples import chunks, contents, corrections
from zslserver.store.samples.contents import Content
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Json, Sample, SampleBatch
from zslserver.values import Split


def begin(session: Session, classifier: Classifier, blob_id: int) -> SampleBatch:
    chunk_rows = _chunk_rows(classifier.feature_width)
    batch = SampleBatch(classifier_id=classifier.id, blob_id=blob_id, chunk_rows=chunk_rows, replaced_count=0)
    session.add(batch)
    session.flush()
    return batch


def sample_row(
    batch: SampleBatch, position: int, sample_id: str, split: Split, class_id: int | None, test_unseen: bool
) -> Json:
    return {
        "batch_id": batch.id,
        "position": position,
        "classifier_id": batch.classifier_id,
        "sample_id": sample_id or None,
        "split": split.value,
        "class_id": class_id,
        "test_unseen": test_unseen,
    }


def add_rows(session: Session, rows: Sequence[Json]) -> None:
    session.connection().execute(insert(Sample), rows)


def positions_of(session: Session, batch: SampleBatch, ids: Sequence[str]) -> dict[str, int]:
    """The position of each of these ids that the batch already has."""
    query = select(Sample.sample_id, Sample.position, Sample.batch_id)
    query = query.filter_by(classifier_id=unplanned(batch.classifier_id))
    # Naming the batch in the query would tempt SQLite to scan it for every chunk.
    found = session.execute(query.where(Sample.sample_id.in_(ids)))
    return {sample_id: position for sample_id, position, batch_id in found if sample_id and batch_id == batch.id}


def make_visible(
    session: Session,
    classifier: Classifier,
    batch: SampleBatch,
    counts: Counter[str],
    replaced: Counter[tuple[str, int | None]],
) -> None:
    """Make a whole batch part of the next revision. The classifier must be locked."""
    blobs.keep(session, batch.blob_id)
    totals = Counter(classifier.sample_counts) + counts
    for (split, _), count in replaced.items():
        totals[split] -= count
    if totals.total() > MOST_SAMPLES:
        raise LimitError(f"{classifier.name!r} would hold more than {MOST_SAMPLES} samples; delete some, or send fewer")
    classifier.sample_counts = dict(+totals)
    classifier.sample_revision += 1
    stored = session.get_one(SampleBatch, batch.id)
    stored.revision, stored.replaced_count = classifier.sample_revision, replaced.total()
    # A few labelled rows are corrections, and many are data for the next training. Without the guards none are, since
    # programs rely on an upload to change no answer, and on a rollback to take back all the effect of examples.
    if classifier.guarded and classifier.live_version and 0 < counts[Split.TRAIN] <= MOST_CORRECTIONS_A_CALL:
        corrections.mark_training_samples(session, batch.id, classifier.sample_revision)


@contextmanager
def staged(database: Database, rows: Sequence[Floats]) -> Iterator[int]:
    """Store these matrices' rows, and give the blob's id for `add_training_samples`, or 0 for no rows."""
    if not rows:
        yield 0
        return
    content, width = io.BytesIO(b"".join(matrix.astype("<f4").tobytes() for matrix in rows)), rows[0].shape[1]
    blob_id = blobs.write(database, content, 4 * width * _chunk_rows(width))
    try:
        yield blob_id
    finally:
        blobs.discard_unless_kept(database, blob_id)


def add_training_samples(
    session: Session,
    classifier: Classifier,
    blob_id: int,
    labels: Sequence[tuple[str, int]],
    kept: Sequence[tuple[int, Content]],
) -> set[int]:
    """Return the classes that gained or lost training samples.

    `labels` has each row's id (or "") and class, and `kept` the contents of some rows, with their positions.
    """
    batch = begin(session, classifier, blob_id)
    rows = [
        sample_row(batch, position, sample_id, Split.TRAIN, class_id, test_unseen=False)
        for position, (sample_id, class_id) in enumerate(labels)
    ]
    add_rows(session, rows)
    contents.add(session, batch.id, kept)
    replaced = Snapshot.of(classifier).replaced_by(session, batch.id)
    make_visible(session, classifier, batch, Counter({Split.TRAIN.value: len(rows)}), replaced)
    losers = {class_id for split, class_id in replaced if split == Split.TRAIN and class_id}
    return losers | {class_id for _, class_id in labels}


def _chunk_rows(width: int) -> int:
    return min(blobs.CHUNK_BYTES // (4 * width), chunks.MOST_ROWS)
