"""What a tuned model has beside its core and records: its encoder, and that encoder's vectors for stored samples."""

import io
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from zslengine.arrays import Floats
from zslserver.errors import NotFoundError
from zslserver.store import blobs, encoders
from zslserver.store.database import Database
from zslserver.store.samples.contents import RowKey
from zslserver.store.tables import Tuning


def write(database: Database, encoder: Path, rows: Mapping[RowKey, Floats]) -> Tuning:
    """Store the blobs. They expire unless the result is given to `add`."""
    encoder_blob_id = encoders.write_folder(database, encoder)
    return Tuning(encoder_blob_id=encoder_blob_id, vectors_blob_id=write_vectors(database, rows))


def write_vectors(database: Database, rows: Mapping[RowKey, Floats]) -> int:
    content = io.BytesIO()
    np.savez(content, keys=np.array([*rows], np.int64), vectors=np.array([*rows.values()], "<f4"))
    return blobs.write(database, content)


def add(session: Session, model_id: int, tuning: Tuning) -> None:
    for blob_id in (tuning.encoder_blob_id, tuning.vectors_blob_id):
        blobs.keep(session, blob_id)
    tuning.model_id = model_id
    session.add(tuning)


def tuned_among(session: Session, model_ids: Collection[int]) -> set[int]:
    return set(session.scalars(select(Tuning.model_id).where(Tuning.model_id.in_(model_ids))))


def get(session: Session, model_id: int) -> Tuning:
    if (tuning := session.get(Tuning, model_id)) is None:
        raise NotFoundError("the version has been deleted; list the versions")
    return tuning


@contextmanager
def unpacked_encoder(session: Session, model_id: int) -> Iterator[Path]:
    with TemporaryDirectory(prefix="zsl-encoder-") as folder:
        with blobs.read(session, get(session, model_id).encoder_blob_id) as content, zipfile.ZipFile(content) as files:
            files.extractall(folder)
        yield Path(folder)


def vectors(session: Session, model_id: int) -> dict[RowKey, Floats]:
    with np.load(blobs.read(session, get(session, model_id).vectors_blob_id)) as arrays:
        return dict(zip(map(tuple, arrays["keys"].tolist()), arrays["vectors"], strict=True))
