"""The client's one exception."""

import grpc


class ZslError(Exception):
    """A refusal or a failed call. Its message names the field or the row at fault, and says what to do.

    `code` is a `grpc.StatusCode`. Input that the client itself refuses gets the code that the server would give.
    """

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code
