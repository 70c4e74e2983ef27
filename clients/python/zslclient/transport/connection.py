"""The channel, and the shapes of call: single, paged and streamed. A failed call leaves as a `ZslError`."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import grpc

from zslapi.v1.inference_pb2 import EncodeRequest
from zslclient.errors import ZslError
from zslclient.transport.endpoint import Endpoint, Stubs
from zslclient.transport.retrying import Attempts, RetryPolicy, new_request_id

Request = TypeVar("Request")
Reply = TypeVar("Reply")

_UNANSWERED = grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED


class Connection(Stubs):
    def __init__(self, endpoint: Endpoint, policy: RetryPolicy) -> None:
        super().__init__(endpoint.open())
        self.endpoint, self.policy = endpoint, policy
        self.known_to_encode = False
        self.undo_group = ""

    def attempts(self, timed: bool = True) -> Attempts:
        return Attempts(self.endpoint, self.policy, timed)

    def call(self, rpc: "grpc.UnaryUnaryMultiCallable[Request, Reply]", request: Request) -> Reply:
        if getattr(request, "request_id", None) == "" and self.policy.retries:
            request.request_id = new_request_id()  # type: ignore[attr-defined]
        if hasattr(request, "undo_group"):
            request.undo_group = self.undo_group
        return self.retried(lambda options: rpc(request, **options))

    def require_encoding(self) -> None:
        """Refuse a server of release 0.3.0, which would ignore the fields for texts, images and labels."""
        if self.known_to_encode:
            return
        try:
            self.call(self.inference.Encode, EncodeRequest())
        except ZslError as error:  # any newer server refuses this empty request, but knows the call
            if error.code in _UNANSWERED:
                raise
        self.known_to_encode = True

    def retried(self, attempt: Callable[[dict[str, Any]], Reply]) -> Reply:
        """Run `attempt`, which makes one call with the given options and can safely start over, until it succeeds."""
        attempts = self.attempts()
        while True:
            try:
                return attempt(attempts.options())
            except grpc.RpcError as error:
                time.sleep(attempts.pause_after(error))

    def pages(self, rpc: "grpc.UnaryUnaryMultiCallable[Any, Reply]", request: Any) -> Iterator[Reply]:
        while True:
            page: Any = self.call(rpc, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def send(
        self, rpc: "grpc.StreamUnaryMultiCallable[Request, Reply]", requests: Callable[[], Iterable[Request]]
    ) -> Reply:
        """Stream requests for one reply. An interrupt cancels the call, which would otherwise keep running."""

        def attempt(options: dict[str, Any]) -> Reply:
            stream = RequestStream(requests())
            call = rpc.future(stream, **options)
            try:
                return call.result()
            except grpc.RpcError:
                stream.raise_if_failed()
                raise
            finally:
                call.cancel()

        return self.retried(attempt)


def replies(call: Any) -> Iterator[Any]:
    """Read a call's stream of replies. A reader that stops early cancels the call."""
    try:
        yield from call
    finally:
        call.cancel()


class RequestStream(Iterator[Request]):
    """A stream of requests that keeps its exception, which would be lost on the thread where gRPC reads it."""

    def __init__(self, requests: Iterable[Request]) -> None:
        self._requests = iter(requests)
        self._error: Exception | None = None

    def __next__(self) -> Request:
        try:
            return next(self._requests)
        except StopIteration:
            raise
        except Exception as error:
            self._error = error
            raise StopIteration from None

    def raise_if_failed(self) -> None:
        if self._error is not None:
            raise self._error
