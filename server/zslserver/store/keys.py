"""The digests and roles of API keys."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from zslserver.errors import AlreadyExistsError
from zslserver.store.tables import ApiKey


def add(session: Session, name: str, role: str, digest: bytes) -> None:
    session.add(ApiKey(name=name, role=role, digest=digest))
    try:
        session.flush()
    except IntegrityError:
        raise AlreadyExistsError(f"a key named {name!r} exists; choose another name, or revoke it") from None


def listed(session: Session) -> Sequence[ApiKey]:
    return session.scalars(select(ApiKey).order_by(ApiKey.id)).all()


def in_force(session: Session) -> Sequence[ApiKey]:
    return session.scalars(select(ApiKey).filter_by(revoked_at=None)).all()
