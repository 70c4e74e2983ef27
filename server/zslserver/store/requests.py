"""Makes a retried write safe: its outcome is stored in the transaction that makes the change."""

from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslserver.store.database import Database, upsert
from zslserver.store.tables import Json, Request
from zslserver.values import RequestKey

REMEMBERED_FOR = timedelta(days=7)


def write_once(database: Database, key: RequestKey, change: Callable[[Session], Json]) -> Json:
    with database.write() as session:
        return run_once(session, key, change)


def run_once(session: Session, key: RequestKey, change: Callable[[Session], Json]) -> Json:
    """Make the change and return its outcome. If an earlier call with this key made it, return that call's outcome."""
    if not key.request_id:
        return change(session)
    # On PostgreSQL, this waits for a concurrent call with the same id.
    claim = upsert(session, Request).values(request_id=key.request_id, fingerprint=key.fingerprint)
    session.execute(claim.on_conflict_do_nothing())
    if (outcome := earlier_outcome(session, key)) is None:
        outcome = change(session)
        session.execute(update(Request).filter_by(request_id=key.request_id).values(outcome=outcome))
    return outcome


def is_used(session: Session, request_id: str) -> bool:
    return session.get(Request, request_id) is not None


def earlier_outcome(session: Session, key: RequestKey) -> Json | None:
    earlier = session.get(Request, key.request_id)
    if earlier is None:
        return None
    if earlier.fingerprint != key.fingerprint:
        raise InvalidInputError(f"request_id {quoted(key.request_id)} was used for another request; give a new id")
    return earlier.outcome
