"""A reply, and the one place where errors become HTTP statuses."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from grpc import StatusCode

from zslserver.errors import OverloadedError
from zslserver.outages import Trouble, trouble_of
from zslserver.rpc.status import status_of

Header = tuple[bytes, bytes]
JSON = b"application/json"

# As the Connect protocol has them. Any other code is 500.
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
}
# Their codes' own statuses would blame the request.
_TROUBLE_STATUSES: dict[Trouble | None, int] = {Trouble.FULL: 507, Trouble.READ_ONLY: 503}
_RETRY_AFTER = (b"retry-after", b"1")


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    content_type: bytes = JSON
    headers: Sequence[Header] = ()


class HttpError(Exception):
    """An error, as HTTP reports it. Raise it only for a fault that a gRPC call cannot have."""

    def __init__(self, status: int, code: StatusCode, message: str, *headers: Header) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    @property
    def fields(self) -> dict[str, str]:
        return {"code": self.code.name.lower(), "message": str(self)}

    @property
    def is_too_large(self) -> bool:
        return self.code == StatusCode.RESOURCE_EXHAUSTED and _RETRY_AFTER not in self.headers

    def reply(self, **more_fields: str) -> Reply:
        """Clients retry a 429 by themselves, so input that is past a limit gets 413."""
        status = 413 if self.status == 429 and self.is_too_large else self.status
        return Reply(msgspec.json.encode(self.fields | more_fields), status, headers=self.headers)


def http_error_of(error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    code, message = status_of(error)
    headers: list[Header] = []
    if isinstance(error, OverloadedError) or code == StatusCode.UNAVAILABLE:
        headers.append(_RETRY_AFTER)
    if code == StatusCode.UNAUTHENTICATED:
        headers.append((b"www-authenticate", b"Bearer"))
    status = _TROUBLE_STATUSES.get(trouble_of(error), _STATUSES.get(code, 500))
    return HttpError(status, code, message, *headers)
