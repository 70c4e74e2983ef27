"""Who may call what."""

from collections.abc import Iterable
from typing import NamedTuple

from grpc import StatusCode

from zslserver.store import keys
from zslserver.store.database import Database
from zslserver.store.keys import Role

HEALTH = (
    "/grpc.health.v1.Health/",
    "/inference.GRPCInferenceService/ServerLive",
    "/inference.GRPCInferenceService/ServerReady",
)
INFERENCE = ("/zsl.v1.InferenceService/", "/inference.GRPCInferenceService/")
# A caller needs a classifier's width and encoder to make its rows, and grpcurl needs reflection to make any call.
_FOR_CLASSIFYING = (*INFERENCE, "/zsl.v1.ClassifierService/GetClassifier", "/grpc.reflection.")


class Refusal(NamedTuple):
    code: StatusCode
    message: str


_NO_KEY = Refusal(
    StatusCode.UNAUTHENTICATED,
    "this server needs an API key; set ZSL_API_KEY, or send the metadata `authorization: Bearer KEY`",
)
_BAD_KEY = Refusal(
    StatusCode.UNAUTHENTICATED, "the API key is unknown or revoked; make one with `zsl-server keys create`"
)
_WRONG_ROLE = Refusal(StatusCode.PERMISSION_DENIED, "this API key may only classify; use one with the role admin")


def role_needed(method: str) -> Role | None:
    """An RPC that is not named here needs an admin, so a new one starts out closed."""
    if method.startswith(HEALTH):
        return None
    return Role.CLASSIFY if method.startswith(_FOR_CLASSIFYING) else Role.ADMIN


def digest_in(metadata: Iterable[tuple[str, str | bytes]]) -> bytes:
    """Empty if the call brought no key."""
    for name, value in metadata:
        if name == "authorization" and isinstance(value, str):
            scheme, _, key = value.partition(" ")
            if scheme.lower() == "bearer":
                return keys.digest_of(key.strip())
    return b""


class KeyRing:
    """The keys in force, held in memory, so that a call is checked without the database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.refresh()

    def refresh(self) -> None:
        with self._database.read() as session:
            self._roles = keys.roles_by_digest(session)

    def refusal(self, digest: bytes, needed: Role) -> Refusal | None:
        role = self._roles.get(digest)
        if role is None:
            return _BAD_KEY if digest else _NO_KEY
        return None if role in (needed, Role.ADMIN) else _WRONG_ROLE
