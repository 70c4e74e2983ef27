"""The client's one exception."""

import grpc


class ZslError(Exception):
    """`code` is the gRPC status code. Input that the client itself refuses gets the code that the server would give."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code
