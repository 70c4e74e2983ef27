"""The child that prepares an encoder: it fetches or unpacks the model, converts it, and stores the result."""

import logging
import signal
from contextlib import ExitStack

from sqlalchemy.exc import SQLAlchemyError

from zslapi.limits import WIDEST_ROW
from zslencoders.encoder import Encoder
from zslencoders.errors import PreparationError
from zslencoders.preparing import prepare
from zslserver import processes
from zslserver.errors import RefusalError
from zslserver.jobs import STALL_SECONDS
from zslserver.logs import configure_logging
from zslserver.outages import cause_of, is_outage
from zslserver.store import blobs, encoders
from zslserver.store.database import Database
from zslserver.store.tables import StoredEncoder

log = logging.getLogger("zslserver.encoders")


def prepare_claimed(database: Database, encoder_id: int, worker_id: str) -> None:
    """After an outage, another attempt follows. Any other fault would recur, so it fails the encoder."""
    with database.read() as session:
        stored = encoders.get(session, encoder_id)
    try:
        blob_id, digest, width = _converted(database, stored)
    except Exception as error:
        if isinstance(error, SQLAlchemyError) and is_outage(error):
            raise
        is_foreseen = isinstance(error, PreparationError | RefusalError | OSError)
        log.error("the encoder %s could not be prepared: %s", stored.model, error, exc_info=not is_foreseen)
        with database.write() as session:
            if (locked := encoders.get(session, encoder_id, lock=True)).worker_id == worker_id:
                cause = str(error) if is_foreseen else f"{type(error).__name__}: {cause_of(error)}"
                encoders.fail(session, locked, cause)
        return
    with database.write() as session:
        if (locked := encoders.get(session, encoder_id, lock=True)).worker_id == worker_id:
            encoders.succeed(session, locked, blob_id, digest, width)
    blobs.discard_unless_kept(database, blob_id)


def _converted(database: Database, stored: StoredEncoder) -> tuple[int, str, int]:
    with ExitStack() as stack:
        upload = stored.upload_blob_id
        model = stored.model if upload is None else stack.enter_context(encoders.unpacked(database, upload))
        folder = prepare(stored.kind, model, legacy=stored.legacy)
    encoder = Encoder(folder)  # what cannot be loaded must fail here, and not in a server
    if encoder.width > WIDEST_ROW:
        raise PreparationError(f"its vectors have {encoder.width} values; use a model with at most {WIDEST_ROW}")
    return encoders.write_folder(database, folder), encoder.digest, encoder.width


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the worker decides
    configure_logging()
    arguments = processes.receive_arguments()
    prepare_claimed(Database(arguments["url"], STALL_SECONDS), arguments["encoder"], arguments["worker"])
