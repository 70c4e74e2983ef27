"""Encoders: their way from a request to a worker to a stored blob, and which classifiers use them."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from sqlalchemy import case, or_, select
from sqlalchemy.orm import Session

from zslserver.errors import NotFoundError
from zslserver.store import blobs
from zslserver.store.database import Database, upsert
from zslserver.store.tables import Classifier, EncoderUse, StoredEncoder, Worker, now
from zslserver.values import EncoderState, Purpose

UNUSED_FOR = timedelta(days=7)
_MOST_ATTEMPTS = 3
_WIDTH_NEEDED = case(
    (EncoderUse.purpose == Purpose.SAMPLES, Classifier.feature_width), else_=Classifier.prototype_width
)


class Source(NamedTuple):
    """What an encoder is prepared from. Each source is prepared once."""

    kind: str
    model: str
    legacy: bool = False  # whether it must make the vectors that the client of release 0.3 made


def request(session: Session, source: Source, retry: bool = True) -> StoredEncoder:
    """Return the source's encoder, locked. A new one waits for a worker, and so does a failed one if `retry` is set."""
    session.execute(upsert(session, StoredEncoder).values(source._asdict()).on_conflict_do_nothing())
    encoder = session.scalars(select(StoredEncoder).filter_by(**source._asdict()).with_for_update()).one()
    if encoder.state == EncoderState.FAILED:
        if not retry:
            return encoder
        encoder.state, encoder.error, encoder.attempts = EncoderState.PREPARING, "", 0
    encoder.requested_at = now()
    return encoder


def find(session: Session, source: Source) -> StoredEncoder | None:
    return session.scalar(select(StoredEncoder).filter_by(**source._asdict()))


def get(session: Session, encoder_id: int, lock: bool = False) -> StoredEncoder:
    if (encoder := session.get(StoredEncoder, encoder_id, with_for_update=lock or None)) is None:
        raise NotFoundError(f"there is no encoder {encoder_id}; ask for it to be prepared")
    return encoder


def first_waiting(session: Session) -> int | None:
    """The oldest encoder that is to be prepared, and that no living worker holds."""
    unheld = or_(StoredEncoder.worker_id.is_(None), StoredEncoder.worker_id.not_in(select(Worker.id)))
    waiting = select(StoredEncoder.id).where(StoredEncoder.state == EncoderState.PREPARING, unheld)
    return session.scalar(waiting.order_by(StoredEncoder.id).limit(1))


def claim(session: Session, encoder_id: int, worker_id: str) -> bool:
    encoder = get(session, encoder_id, lock=True)
    if first_waiting(session) != encoder_id:  # another worker was quicker
        return False
    if encoder.attempts >= _MOST_ATTEMPTS:
        fail(session, encoder, f"it died or hung {_MOST_ATTEMPTS} times; give the worker more memory, or see its log")
        return False
    encoder.worker_id, encoder.attempts = worker_id, encoder.attempts + 1
    return True


def hand_back(session: Session, encoder_id: int, worker_id: str) -> None:
    if (encoder := get(session, encoder_id, lock=True)).worker_id == worker_id:
        encoder.worker_id = None


def succeed(session: Session, encoder: StoredEncoder, blob_id: int, digest: str, width: int) -> None:
    blobs.keep(session, blob_id)
    encoder.blob_id, encoder.digest, encoder.width = blob_id, digest, width
    _end(session, encoder, EncoderState.READY)


def fail(session: Session, encoder: StoredEncoder, error: str) -> None:
    encoder.error = error
    _end(session, encoder, EncoderState.FAILED)


def _end(session: Session, encoder: StoredEncoder, state: EncoderState) -> None:
    if encoder.upload_blob_id is not None:
        blobs.discard(session, encoder.upload_blob_id)
    encoder.state, encoder.worker_id, encoder.upload_blob_id = state, None, None


def use(session: Session, classifier_id: int, purpose: Purpose, encoder_id: int) -> None:
    row = upsert(session, EncoderUse).values(classifier_id=classifier_id, purpose=purpose, encoder_id=encoder_id)
    session.execute(
        row.on_conflict_do_update(index_elements=["classifier_id", "purpose"], set_={"encoder_id": encoder_id})
    )


def used_by(session: Session, classifier_id: int) -> dict[Purpose, StoredEncoder]:
    query = select(EncoderUse.purpose, StoredEncoder).join_from(EncoderUse, StoredEncoder)
    rows = session.execute(query.where(EncoderUse.classifier_id == classifier_id))
    return {Purpose(purpose): encoder for purpose, encoder in rows}


def ready_uses(session: Session) -> dict[tuple[int, str], int]:
    """The id of each encoder that is ready and fits its classifier, by the classifier's id and the purpose."""
    query = select(EncoderUse).join(StoredEncoder).join(Classifier)
    query = query.where(Classifier.name.is_not(None), StoredEncoder.width == _WIDTH_NEEDED)
    return {(row.classifier_id, row.purpose): row.encoder_id for row in session.scalars(query)}


def write_folder(database: Database, folder: Path) -> int:
    """Store a folder's files as one blob. The caller must still `keep` it."""
    with TemporaryFile() as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for path in sorted(folder.iterdir()):
                archive.write(path, path.name)
        return blobs.write(database, file)


@contextmanager
def opened(database: Database, blob_id: int) -> Iterator[zipfile.ZipFile]:
    """An encoder's files. They pass through the disk, since they may be too large to hold twice."""
    with TemporaryFile() as file:
        blobs.copy(database, blob_id, file)
        with zipfile.ZipFile(file) as archive:
            yield archive


@contextmanager
def unpacked(database: Database, blob_id: int) -> Iterator[Path]:
    with TemporaryDirectory(prefix="zsl-encoder-") as parent:
        with opened(database, blob_id) as archive:
            archive.extractall(folder := Path(parent, "model"))
        yield folder
