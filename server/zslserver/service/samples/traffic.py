"""A classifier's sample of its live traffic."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import accumulate, groupby, islice
from typing import NamedTuple

from sqlalchemy.orm import Session

from zslapi.limits import MOST_TRAFFIC_ROWS
from zslengine.arrays import Floats
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.errors import LimitError, NotFoundError, RefusalError
from zslserver.service.backend import Backend
from zslserver.service.encoders.encoding import Warnings, contents_of, encode_rows
from zslserver.serving.traffic import Floor, Picked
from zslserver.store import blobs, classifiers, encoders
from zslserver.store.samples import copies, traffic
from zslserver.store.samples.contents import Content
from zslserver.store.samples.snapshots import Locations, Snapshot
from zslserver.store.samples.traffic import NewRow
from zslserver.store.tables import Classifier, now
from zslserver.values import Images, Purpose, Texts

log = logging.getLogger(__name__)

_ROWS_A_WRITE = 500


class _Candidate(NamedTuple):
    priority: float
    item: str | bytes | None
    features: Floats | None


def store_traffic(backend: Backend) -> None:
    """Store the rows that were picked. It runs on a thread of its own, and drops them if it fails."""
    for classifier_id, picked in backend.traffic.take().items():
        try:
            _store(backend, classifier_id, picked)
        except NotFoundError:  # it has been deleted
            backend.traffic.floors.pop(classifier_id, None)
        except (RefusalError, NotPossibleError) as error:  # the other classifiers' rows can still be stored
            log.error("the traffic of classifier %d cannot be stored: %s", classifier_id, error)


def hold_for_review(backend: Backend, classifier_id: int, shown: Locations, days: int) -> None:
    """Keep these rows from eviction, so that they are still there when a person's labels come back."""
    with backend.database.read() as session:
        batch = traffic.batch_of(session, classifier_id)
    if batch and (positions := shown["position"][shown["blob_id"] == batch.blob_id].tolist()):
        with backend.database.write() as session:
            classifiers.by_id(session, classifier_id, lock=True)
            traffic.hold(session, batch, positions, now() + timedelta(days=days))


def check_size(size: int) -> None:
    if not 0 <= size <= MOST_TRAFFIC_ROWS:
        refusal = InvalidInputError if size < 0 else LimitError
        raise refusal(f"traffic_sample_size is {size}; give up to {MOST_TRAFFIC_ROWS} rows, or 0 to stop sampling")


def trim(backend: Backend, classifier_id: int) -> None:
    """Evict the rows beyond the sample's size. A size of 0 only stops the sampling."""
    while True:
        with backend.database.write_piece() as session:
            if not _exchange(session, classifiers.by_id(session, classifier_id, lock=True), []):
                return


def _store(backend: Backend, classifier_id: int, picked: Sequence[Picked]) -> None:
    with backend.database.read() as session:
        classifier = classifiers.by_id(session, classifier_id)
        floor = backend.traffic.floors[classifier_id] = _floor(session, classifier)
        # Among texts or images, a row that came as a vector could be neither reviewed nor tuned on.
        if not classifier.discard_content and Purpose.SAMPLES in encoders.used_by(session, classifier_id):
            picked = [piece for piece in picked if piece.items]
    candidates = _distinct(picked, floor.priority)
    with backend.database.read() as session:
        for digest in traffic.ids_of(session, classifier_id, candidates):
            del candidates[digest]
    rows = _not_stored(backend, classifier, dict(islice(candidates.items(), floor.size)))
    for piece in _pieces(rows):
        with backend.database.write_piece() as session:
            _exchange(session, classifiers.by_id(session, classifier_id, lock=True), piece)
    if rows:
        with backend.database.read() as session:
            backend.traffic.floors[classifier_id] = _floor(session, classifiers.by_id(session, classifier_id))


def _floor(session: Session, classifier: Classifier) -> Floor:
    size, batch = classifier.traffic_sample_size, traffic.batch_of(session, classifier.id)
    count, lowest = traffic.standing(session, batch) if batch else (0, 0.0)
    return Floor(lowest if count >= size else -math.inf, size, classifier.sample_revision, time.time())


def _distinct(picked: Sequence[Picked], least: float) -> dict[bytes, _Candidate]:
    """By their digests, the highest priority first."""
    candidates = [
        _Candidate(float(priorities[row]), items[row] if items else None, None if features is None else features[row])
        for priorities, items, features in picked
        for row in (priorities > least).nonzero()[0].tolist()
    ]
    found: dict[bytes, _Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.priority):
        sent = candidate.features if candidate.item is None else candidate.item
        assert sent is not None
        found.setdefault(traffic.digest_of(sent), candidate)
    return found


def _not_stored(backend: Backend, classifier: Classifier, candidates: dict[bytes, _Candidate]) -> list[NewRow]:
    """Leave out the texts and images that other samples have, and encode those that a tuned model answered."""
    kept: dict[bytes, Content] = {}
    if not classifier.discard_content:
        items = {digest: item for digest, (_, item, _) in candidates.items() if item is not None}
        kept = {digest: contents_of(_as_rows(item))[0] for digest, item in items.items()}
    with backend.database.read() as session:
        stored = copies.with_contents(session, Snapshot.of(classifier), kept.values())
    rows = []
    for digest, (priority, item, features) in candidates.items():
        if kept.get(digest) not in stored:
            if features is None:
                features = encode_rows(backend, classifier.id, Texts([str(item)]), Warnings())[0]
            rows.append(NewRow(priority, digest, features, kept.get(digest)))
    return rows


def _as_rows(item: str | bytes) -> Texts | Images:
    return Texts([item]) if isinstance(item, str) else Images([item])


def _pieces(rows: Sequence[NewRow]) -> Iterator[list[NewRow]]:
    """Each is small enough for a short transaction."""
    least = blobs.CHUNK_BYTES // _ROWS_A_WRITE
    ends = accumulate(max(row.features.nbytes + len(row.content.data if row.content else b""), least) for row in rows)
    for _, piece in groupby(zip(ends, rows, strict=True), lambda pair: pair[0] // blobs.CHUNK_BYTES):
        yield [row for _, row in piece]


def _exchange(session: Session, classifier: Classifier, offered: Sequence[NewRow]) -> bool:
    """Keep the rows of the highest priority, among the stored and the offered. Return whether anything changed."""
    batch = traffic.batch_of(session, classifier.id)
    if not classifier.traffic_sample_size or not (batch or offered):
        return False
    batch = batch or traffic.begin(session, classifier)
    known = traffic.ids_of(session, classifier.id, [row.digest for row in offered])  # from another server, meanwhile
    new = {-index: row for index, row in enumerate(offered, 1) if row.digest not in known}
    excess = traffic.standing(session, batch)[0] + len(new) - classifier.traffic_sample_size
    excess = min(max(excess, 0), len(new) + _ROWS_A_WRITE)
    contenders = traffic.lowest(session, batch, excess) if excess else []
    contenders += [(row.priority, key) for key, row in new.items()]
    losers = {key for _, key in sorted(contenders)[:excess]}  # stored rows' positions, and new ones' negative keys
    evicted, added = [key for key in losers if key >= 0], [row for key, row in new.items() if key not in losers]
    if evicted or added:
        traffic.exchange(session, classifier, batch, evicted, added)
    return bool(evicted or added)
