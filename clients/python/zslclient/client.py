"""The SDK's client. Its methods are in `calls`."""

from copy import copy
from typing import Self

from zslapi.v1.classifiers_pb2 import UndoRequest
from zslclient.arguments import FilePath
from zslclient.calls.checking import with_checked_methods
from zslclient.calls.classes import ClassCalls
from zslclient.calls.corrections import CorrectionCalls
from zslclient.calls.encoders import EncoderCalls
from zslclient.calls.inference import InferenceCalls
from zslclient.calls.jobs import JobCalls
from zslclient.calls.review import ReviewCalls
from zslclient.calls.samples import SampleCalls
from zslclient.calls.versions import VersionCalls
from zslclient.transport.connection import Connection
from zslclient.transport.endpoint import Endpoint
from zslclient.transport.retrying import RetryPolicy


@with_checked_methods
class Client(
    EncoderCalls, ClassCalls, SampleCalls, CorrectionCalls, ReviewCalls, JobCalls, VersionCalls, InferenceCalls
):
    """A connection to a server, which threads may share. Close it with `close` or a `with` block.

    `address` is HOST:PORT, and defaults to `ZSL_SERVER`, then to 127.0.0.1:50051. `api_key`, `tls` and `ca_file`
    default to `ZSL_API_KEY`, `ZSL_TLS` and `ZSL_CA_FILE`. `timeout` limits each call, in seconds, and `retries` is the
    number of further tries when the server is away or overloaded. In the methods, `name` is a classifier's name, and
    version 0 is the live one. A write that is repeated with the same `request_id` takes effect once.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        tls: bool | None = None,
        ca_file: FilePath | None = None,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        self._server = Connection(Endpoint.of(address, api_key, tls, ca_file), RetryPolicy(timeout, retries))

    @classmethod
    def _connected(cls, endpoint: Endpoint) -> Self:
        client = cls.__new__(cls)
        client._server = Connection(endpoint, RetryPolicy(None, retries=3))
        return client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def with_timeout(self, timeout: float | None) -> Self:
        """Return a client that shares this connection, with another limit on each call."""
        other = copy(self)
        other._server = copy(self._server)
        other._server.policy = RetryPolicy(timeout, self._server.policy.retries)
        return other

    def with_undo_group(self, undo_group: str) -> Self:
        """Return a client that shares this connection, and whose writes in a row are one step for `undo`.

        Give a new value, such as a UUID, for each step. This client's own `undo` refuses any other step.
        """
        other = copy(self)
        other._server = copy(self._server)
        other._server.undo_group = UndoRequest(undo_group=undo_group).undo_group  # a bad one fails here, and not later
        return other

    def close(self) -> None:
        """Close the connection, also for the clients that were made from it."""
        self._server.channel.close()
