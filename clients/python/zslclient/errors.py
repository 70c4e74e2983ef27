"""The client's exceptions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import grpc

from zslapi.fields import Wordings, reworded
from zslclient.results import Version


class ZslError(Exception):
    """A refusal or a failed call. Its message names the field or the row at fault, and says what to do.

    `code` is a `grpc.StatusCode`. Input that the client itself refuses gets the code that the server would give.
    """

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


class HeldBackError(ZslError):
    """A job succeeded, but the guards kept its model from going live. `version.against_live` says how it did."""

    def __init__(self, message: str, version: Version) -> None:
        super().__init__(message, grpc.StatusCode.FAILED_PRECONDITION)
        self.version = version


@contextmanager
def rewording(wordings: Wordings) -> Iterator[None]:
    """Have a `ZslError` name the caller's own flags, files and rows, in place of the request's fields."""
    try:
        yield
    except ZslError as error:
        error.args = (reworded(str(error), wordings),)
        raise


def numbered(flag: str, count: int) -> Callable[[int], str]:
    """The wording for each of the `count` values of a flag or an argument."""
    return lambda index: flag if count == 1 else f"{flag} (number {index + 1})"
