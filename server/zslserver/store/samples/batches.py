"""A batch of samples, whether it comes as an upload or as the examples in a change of classes."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import insert
from sqlalchemy.orm import Session

from zslapi.limits import MOST_SAMPLES
from zslengine.arrays import Floats
from zslserver.errors import LimitError
from zslserver.store import blobs
from zslserver.store.database import Database
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Json, Sample, SampleBatch, Split

_MOST_CHUNK_ROWS = 1024


def begin(session: Session, classifier: Classifier, blob_id: int) -> SampleBatch:
    batch = SampleBatch(classifier_id=classifier.id, blob_id=blob_id, chunk_rows=_chunk_rows(classifier.feature_width))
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


def reveal(
    session: Session,
    classifier: Classifier,
    batch: SampleBatch,
    counts: Counter[str],
    replaced: Counter[tuple[str, int | None]],
) -> None:
    """Make a whole batch visible. The classifier must be locked."""
    blobs.keep(session, batch.blob_id)
    totals = Counter(classifier.sample_counts) + counts
    for (split, _), count in replaced.items():
        totals[split] -= count
    if totals.total() > MOST_SAMPLES:
        raise LimitError(f"{classifier.name!r} would hold more than {MOST_SAMPLES} samples; delete some, or send fewer")
    classifier.sample_counts = dict(+totals)
    classifier.sample_revision += 1
    session.get_one(SampleBatch, batch.id).revision = classifier.sample_revision


@contextmanager
def staged(database: Database, rows: Sequence[Floats]) -> Iterator[int]:
    """A blob of these matrices' rows for `add_training_samples`, or 0 if there are none."""
    if not rows:
        yield 0
        return
    content, width = io.BytesIO(b"".join(own.astype("<f4").tobytes() for own in rows)), rows[0].shape[1]
    blob_id = blobs.write(database, content, 4 * width * _chunk_rows(width))
    try:
        yield blob_id
    finally:
        blobs.discard_unless_kept(database, blob_id)


def add_training_samples(
    session: Session, classifier: Classifier, blob_id: int, labels: Sequence[tuple[str, int]]
) -> set[int]:
    """Give each row's id (or "") and class. Return the classes that gained or lost training samples."""
    batch = begin(session, classifier, blob_id)
    rows = [
        sample_row(batch, position, sample_id, Split.TRAIN, class_id, test_unseen=False)
        for position, (sample_id, class_id) in enumerate(labels)
    ]
    session.connection().execute(insert(Sample), rows)
    replaced = Snapshot.of(classifier).replaced_by(session, batch.id)
    reveal(session, classifier, batch, Counter({Split.TRAIN.value: len(rows)}), replaced)
    losers = {class_id for split, class_id in replaced if split == Split.TRAIN and class_id}
    return losers | {class_id for _, class_id in labels}


def _chunk_rows(width: int) -> int:
    return min(blobs.CHUNK_BYTES // (4 * width), _MOST_CHUNK_ROWS)
