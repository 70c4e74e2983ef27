"""Makes a retried write safe: its outcome is stored in the transaction that makes the change."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from zslengine.checks import check_name, quoted
from zslengine.errors import InvalidInputError
from zslserver.store.database import Database, upsert
from zslserver.store.tables import Json, Request

REMEMBERED_FOR = timedelta(days=7)


@dataclass(frozen=True)
class RequestKey:
    request_id: str  # empty if the caller gave none
    fingerprint: bytes

    def __post_init__(self) -> None:
        if self.request_id:
            check_name(self.request_id, "request_id")


NO_KEY = RequestKey("", b"")


def write_once(database: Database, key: RequestKey, change: Callable[[Session], Json]) -> Json:
    """Make the change and return its outcome, unless an earlier call with this key has."""
    with database.write() as session:
        if not key.request_id:
            return change(session)
        # On PostgreSQL, this waits for a concurrent call with the same id.
        claim = upsert(session, Request).values(request_id=key.request_id, fingerprint=key.fingerprint)
        session.execute(claim.on_conflict_do_nothing())
        outcome = earlier_outcome(session, key)
        if outcome is None:
            outcome = change(session)
            session.execute(update(Request).filter_by(request_id=key.request_id).values(outcome=outcome))
        return outcome


def is_used(database: Database, request_id: str) -> bool:
    if not request_id:
        return False
    check_name(request_id, "request_id")
    with database.read() as session:
        return session.get(Request, request_id) is not None


def earlier_outcome(session: Session, key: RequestKey) -> Json | None:
    earlier = session.get(Request, key.request_id)
    if earlier is None:
        return None
    if earlier.fingerprint != key.fingerprint:
        raise InvalidInputError(f"request_id {quoted(key.request_id)} was used for another request; give a new id")
    return earlier.outcome
