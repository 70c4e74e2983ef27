"""The one place where errors become status codes."""

import logging
from typing import Any, NoReturn

import grpc
from grpc import StatusCode

from zslapi.limits import RETRY_HINT
from zslencoders.errors import EncoderError, TooLargeError
from zslengine.errors import InvalidInputError, NotPossibleError, UnknownClassError
from zslserver import errors
from zslserver.outages import Trouble, cause_of, trouble_of

log = logging.getLogger(__name__)

_CODES: dict[type, StatusCode] = {
    InvalidInputError: StatusCode.INVALID_ARGUMENT,
    EncoderError: StatusCode.INVALID_ARGUMENT,
    TooLargeError: StatusCode.RESOURCE_EXHAUSTED,
    UnknownClassError: StatusCode.NOT_FOUND,
    NotPossibleError: StatusCode.FAILED_PRECONDITION,
    errors.NewerModelError: StatusCode.FAILED_PRECONDITION,
    errors.NotFoundError: StatusCode.NOT_FOUND,
    errors.AlreadyExistsError: StatusCode.ALREADY_EXISTS,
    errors.LimitError: StatusCode.RESOURCE_EXHAUSTED,
    errors.OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
    errors.AbortedError: StatusCode.ABORTED,
    errors.UnavailableError: StatusCode.UNAVAILABLE,
    errors.CorruptDataError: StatusCode.DATA_LOSS,
    errors.UnauthenticatedError: StatusCode.UNAUTHENTICATED,
    errors.PermissionDeniedError: StatusCode.PERMISSION_DENIED,
}
_TROUBLE_CODES = {
    Trouble.OUTAGE: StatusCode.UNAVAILABLE,
    Trouble.LOGIN: StatusCode.UNAVAILABLE,  # the caller's own key is fine, and another server may get in
    Trouble.FULL: StatusCode.RESOURCE_EXHAUSTED,
    Trouble.READ_ONLY: StatusCode.FAILED_PRECONDITION,
    Trouble.DAMAGE: StatusCode.DATA_LOSS,
}
# Percent-encoded, a message must still fit the 8 KiB that clients allow for trailers.
_LONGEST_MESSAGE_BYTES = 2400
_RETRY_MILLISECONDS = "200"


def status_of(error: Exception) -> tuple[StatusCode, str]:
    if type(error) in _CODES:
        return _CODES[type(error)], str(error).encode()[:_LONGEST_MESSAGE_BYTES].decode(errors="ignore")
    if trouble := trouble_of(error):
        log.error("the database failed: %s", cause_of(error))
        return _TROUBLE_CODES[trouble], trouble.value
    log.error("a call failed", exc_info=error)
    return StatusCode.INTERNAL, "the server hit a fault of its own; its log has the details"


def abort(context: Any, error: Exception) -> NoReturn:
    if not (isinstance(error, grpc.RpcError) or context.code()):  # unless the caller has gone, or was refused already
        if isinstance(error, errors.OverloadedError):
            context.set_trailing_metadata(((RETRY_HINT, _RETRY_MILLISECONDS),))
        context.abort(*status_of(error))
    raise error
