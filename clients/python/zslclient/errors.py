"""The client's exceptions."""

import grpc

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
