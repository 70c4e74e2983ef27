"""The SDK's one object. Its methods are in `calls`."""

from copy import copy
from typing import Self

from zslclient.calls.classes import ClassCalls
from zslclient.calls.classifiers import ClassifierCalls
from zslclient.calls.inference import InferenceCalls
from zslclient.calls.jobs import JobCalls
from zslclient.calls.samples import SampleCalls
from zslclient.calls.versions import VersionCalls
from zslclient.transport.connection import Connection
from zslclient.transport.endpoint import Endpoint, FilePath
from zslclient.transport.retrying import Patience


class Client(ClassifierCalls, ClassCalls, SampleCalls, JobCalls, VersionCalls, InferenceCalls):
    """A connection to a server, safe to share between threads. The address defaults to `ZSL_SERVER`, then loopback."""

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
        self._link = Connection(Endpoint.of(address, api_key, tls, ca_file), Patience(timeout, retries))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def with_timeout(self, timeout: float | None) -> Self:
        """The same connection, with another limit on each call."""
        other = copy(self)
        other._link = copy(self._link)
        other._link.patience = Patience(timeout, self._link.patience.retries)
        return other

    def close(self) -> None:
        self._link.channel.close()
