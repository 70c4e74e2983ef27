"""The channel, and the shapes of call: single, paged and streamed. A failed call leaves as a `ZslError`."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import grpc

from zslapi.limits import CHANNEL_OPTIONS
from zslapi.v1 import classifiers_pb2_grpc, inference_pb2_grpc, jobs_pb2_grpc, versions_pb2_grpc
from zslclient.errors import ZslError

Request = TypeVar("Request")
Reply = TypeVar("Reply")

_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")


class Connection:
    def __init__(self, address: str) -> None:
        if address.isdecimal() or address.lower().startswith(("http://", "https://", "grpc://")):
            raise ZslError(f"the server's address is {address!r}; give HOST:PORT, such as 127.0.0.1:50051")
        self._address = address
        options = [
            *CHANNEL_OPTIONS,
            ("grpc.max_reconnect_backoff_ms", 2000),  # by default, a restarted server may go unnoticed for minutes
            ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(address))),
        ]
        self.channel = grpc.insecure_channel(address, options)
        self.classifiers = classifiers_pb2_grpc.ClassifierServiceStub(self.channel)
        self.jobs = jobs_pb2_grpc.JobServiceStub(self.channel)
        self.versions = versions_pb2_grpc.VersionServiceStub(self.channel)
        self.inference = inference_pb2_grpc.InferenceServiceStub(self.channel)

    def call(self, rpc: Callable[[Request], Reply], request: Request) -> Reply:
        try:
            return rpc(request)
        except grpc.RpcError as error:
            raise self._translated(error) from None

    def send(self, rpc: "grpc.StreamUnaryMultiCallable[Request, Reply]", requests: Iterable[Request]) -> Reply:
        """Stream requests for one reply. An interrupt cancels the call, which would otherwise go on unseen."""
        feed = Feed(requests)
        call = rpc.future(feed)
        try:
            return call.result()
        except grpc.RpcError as error:
            feed.raise_if_broken()
            raise self._translated(error) from None
        finally:
            call.cancel()

    def pages(self, rpc: Callable[[Any], Reply], request: Any) -> Iterator[Reply]:
        while True:
            page: Any = self.call(rpc, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def replies(self, call: Any) -> Iterator[Any]:
        """Read a call's stream of replies. A reader that stops early cancels the call."""
        try:
            yield from call
        except grpc.RpcError as error:
            raise self._translated(error) from None
        finally:
            call.cancel()

    def _translated(self, error: grpc.RpcError) -> ZslError:
        code, details = error.code(), error.details() or ""
        if code == grpc.StatusCode.UNAVAILABLE and not details.startswith("the "):  # gRPC's own words, not the server's
            details = f"no server answers at {self._address}; start one with `zsl-server serve`, or check the address"
        elif code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
            details += "; send less in each call"
        return ZslError(details, code)


class Feed(Iterator[Request]):
    """A stream of requests. gRPC reads it on a thread of its own, where an exception would be lost."""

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

    def raise_if_broken(self) -> None:
        if self._error is not None:
            raise self._error
