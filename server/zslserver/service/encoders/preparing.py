"""Asks the workers to prepare an encoder, and waits for one."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.errors import NotFoundError, UnavailableError
from zslserver.service.backend import Backend
from zslserver.service.encoders.naming import UPLOAD_PREFIX, source_of
from zslserver.store import encoders
from zslserver.store.encoders import Source
from zslserver.store.tables import StoredEncoder
from zslserver.store.training import workers
from zslserver.values import EncoderState

_POLL_SECONDS = 0.25
_NO_WORKER_SECONDS = 15  # long enough for a worker that started with its server to appear
_NO_WORKER = "no worker is running; start one with `zsl-server worker`"


@dataclass(frozen=True)
class Encoder:
    id: int
    kind: str
    model: str
    state: EncoderState
    digest: str
    width: int
    error: str
    waiting_reason: str


def prepare_encoder(backend: Backend, kind: str, model: str) -> Encoder:
    with backend.database.write() as session:
        return described(session, request(session, source_of(kind, model, "model")))


def get_encoder(backend: Backend, encoder_id: int) -> Encoder:
    if not encoder_id:
        raise InvalidInputError("id is empty; give the one that PrepareEncoder or UploadEncoder returned")
    with backend.database.read() as session:
        return described(session, encoders.get(session, encoder_id))


def request(session: Session, source: Source, retry: bool = True) -> StoredEncoder:
    if not source.model.startswith(UPLOAD_PREFIX):
        return encoders.request(session, source, retry)
    if encoders.find(session, source) is None:
        raise NotFoundError(f"there is no {source.kind} encoder {source.model}; upload its folder first")
    return encoders.request(session, source, retry=False)  # its files are not kept after a failure


def wait_until_ready(backend: Backend, encoder_id: int, is_wanted: Callable[[], bool]) -> Encoder:
    """Preparing goes on whether or not anyone waits, so a call that gives up can simply be made again."""
    unattended_seconds = 0.0
    while (encoder := get_encoder(backend, encoder_id)).state == EncoderState.PREPARING:
        unattended_seconds = unattended_seconds + _POLL_SECONDS if encoder.waiting_reason == _NO_WORKER else 0
        if unattended_seconds > _NO_WORKER_SECONDS:
            raise NotPossibleError(f"the encoder {encoder.model} is not prepared yet, and {_NO_WORKER}")
        if backend.stopping.wait(_POLL_SECONDS) or not is_wanted():
            raise UnavailableError(f"the encoder {encoder.model} is still being prepared; try again in a minute")
    if encoder.state == EncoderState.FAILED:
        raise NotPossibleError(f"the encoder {encoder.model} could not be prepared: {encoder.error}")
    return encoder


def described(session: Session, row: StoredEncoder) -> Encoder:
    state, reason = EncoderState(row.state), ""
    if state == EncoderState.PREPARING:
        alive = {worker.id for worker in workers.listed(session) if worker.alive}
        reason = "" if row.worker_id in alive else "it waits for a worker to take it" if alive else _NO_WORKER
    return Encoder(row.id, row.kind, row.model, state, row.digest, row.width, row.error, reason)
