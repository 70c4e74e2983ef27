"""The one place where errors become status codes."""

import functools
import inspect
import logging
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar, cast

import grpc
from grpc import StatusCode

from zslengine.errors import InvalidInputError, NotPossibleError, UnknownClassError
from zslserver.errors import (
    AbortedError,
    AlreadyExistsError,
    CorruptDataError,
    LimitError,
    NewerModelError,
    NotFoundError,
    UnavailableError,
)
from zslserver.store.database import cause_of, is_outage

log = logging.getLogger(__name__)

_CODES: dict[type, StatusCode] = {
    InvalidInputError: StatusCode.INVALID_ARGUMENT,
    UnknownClassError: StatusCode.NOT_FOUND,
    NotPossibleError: StatusCode.FAILED_PRECONDITION,
    NewerModelError: StatusCode.FAILED_PRECONDITION,
    NotFoundError: StatusCode.NOT_FOUND,
    AlreadyExistsError: StatusCode.ALREADY_EXISTS,
    LimitError: StatusCode.RESOURCE_EXHAUSTED,
    AbortedError: StatusCode.ABORTED,
    UnavailableError: StatusCode.UNAVAILABLE,
    CorruptDataError: StatusCode.DATA_LOSS,
}
# Percent-encoded, a message must still fit the 8 KiB that clients allow for trailers.
_LONGEST_MESSAGE_BYTES = 2400

Servicer = TypeVar("Servicer", bound=type)


def with_status_codes(servicer: Servicer) -> Servicer:
    """Wrap every RPC of a servicer class. RPCs are the methods with a capital letter."""
    for name, method in list(vars(servicer).items()):
        if name[0].isupper():
            setattr(servicer, name, (_streaming if inspect.isgeneratorfunction(method) else _unary)(method))
    return servicer


def _unary(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: object, request: object, context: grpc.ServicerContext) -> Any:
        try:
            return method(self, request, context)
        except Exception as error:
            _abort(context, error)

    return call


def _streaming(method: Callable[..., Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    @functools.wraps(method)
    def call(self: object, request: object, context: grpc.ServicerContext) -> Iterator[Any]:
        try:
            yield from method(self, request, context)
        except Exception as error:
            _abort(context, error)

    return call


def status_of(error: Exception) -> tuple[StatusCode, str]:
    if type(error) in _CODES:
        return _CODES[type(error)], str(error).encode()[:_LONGEST_MESSAGE_BYTES].decode(errors="ignore")
    if is_outage(error):
        log.error("the database failed: %s", cause_of(error))
        return StatusCode.UNAVAILABLE, "the database is down, busy or full; try again, with the same request_id"
    log.error("a call failed", exc_info=error)
    return StatusCode.INTERNAL, "the server hit a fault of its own; its log has the details"


def _abort(context: grpc.ServicerContext, error: Exception) -> NoReturn:
    if isinstance(error, grpc.RpcError) or cast(Any, context).code():
        raise error  # the caller has gone, or has already been refused
    context.abort(*status_of(error))
