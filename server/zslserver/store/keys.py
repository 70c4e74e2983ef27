"""API keys. Only a digest is stored, so a key is shown once, as it is made."""

import hashlib
import secrets
from collections.abc import Sequence
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from zslengine.checks import check_name, quoted, suggestion
from zslserver.errors import AlreadyExistsError, NotFoundError
from zslserver.store.tables import ApiKey, now

_IN_FORCE = ApiKey.revoked_at.is_(None)


class Role(StrEnum):
    CLASSIFY = "classify"
    ADMIN = "admin"


def digest_of(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


def create(session: Session, name: str, role: Role) -> str:
    check_name(name, "the key's name")
    key = f"zsl_{secrets.token_hex(32)}"  # the prefix lets a scanner find one that has leaked
    session.add(ApiKey(name=name, role=role, digest=digest_of(key)))
    try:
        session.flush()
    except IntegrityError:
        raise AlreadyExistsError(f"a key named {name!r} exists; choose another name, or revoke it") from None
    return key


def revoke(session: Session, name: str) -> None:
    in_force = {key.name: key for key in session.scalars(select(ApiKey).where(_IN_FORCE))}
    if name not in in_force:
        raise NotFoundError(f"no key named {quoted(name)} is in force; {suggestion(name, in_force, 'list the keys')}")
    in_force[name].revoked_at = now()


def listed(session: Session) -> Sequence[ApiKey]:
    return session.scalars(select(ApiKey).order_by(ApiKey.id)).all()


def roles_by_digest(session: Session) -> dict[bytes, str]:
    return {
        bytes(digest): role for digest, role in session.execute(select(ApiKey.digest, ApiKey.role).where(_IN_FORCE))
    }
