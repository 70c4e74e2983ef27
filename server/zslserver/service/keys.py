"""API keys. Only a digest is stored, so a key is shown once, as it is made."""

import hashlib
import secrets
from dataclasses import dataclass

from zslapi.names import Spellings
from zslengine.checks import check_new_name, quoted, suggestion
from zslserver.errors import NotFoundError, PermissionDeniedError, RefusalError, UnauthenticatedError
from zslserver.store import keys
from zslserver.store.database import Database
from zslserver.store.tables import now
from zslserver.values import Role


@dataclass(frozen=True)
class Key:
    name: str
    role: str
    created: str  # the day
    revoked: bool


class KeyRing:
    """The keys in force, held in memory, so that a call is checked without the database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.refresh()

    def refresh(self) -> None:
        with self._database.read() as session:
            self._roles = {bytes(key.digest): key.role for key in keys.in_force(session)}

    def refusal(self, key: str | None, needed: Role) -> RefusalError | None:
        if key is None:
            return UnauthenticatedError(
                "this server needs an API key; set ZSL_API_KEY, or send the metadata `authorization: Bearer KEY`"
            )
        if (role := self._roles.get(digest_of(key))) is None:
            return UnauthenticatedError("the API key is unknown or revoked; make one with `zsl-server keys create`")
        if role not in (needed, Role.ADMIN):
            return PermissionDeniedError("this API key may only classify; use one with the role admin")
        return None


def create_key(database: Database, name: str, role: Role) -> str:
    check_new_name(name, "the key's name")
    key = f"zsl_{secrets.token_hex(32)}"  # the prefix lets a scanner find one that has leaked
    with database.write() as session:
        in_force = Spellings(row.name for row in keys.in_force(session))
        keys.add(session, in_force.of(name), role, digest_of(key))
    return key


def list_keys(database: Database) -> list[Key]:
    with database.read() as session:
        return [
            Key(row.name, row.role, f"{row.created_at:%Y-%m-%d}", bool(row.revoked_at)) for row in keys.listed(session)
        ]


def revoke_key(database: Database, name: str) -> None:
    with database.write() as session:
        by_name = {key.name: key for key in keys.in_force(session)}
        if (name := Spellings(by_name).of(name)) not in by_name:
            raise NotFoundError(
                f"no key named {quoted(name)} is in force; {suggestion(name, by_name, 'list the keys')}"
            )
        by_name[name].revoked_at = now()


def digest_of(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()
