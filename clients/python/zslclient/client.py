"""The SDK's one object. Its methods are in `calls`."""

import os
from typing import Self

from zslclient.calls.classes import ClassCalls
from zslclient.calls.classifiers import ClassifierCalls
from zslclient.calls.inference import InferenceCalls
from zslclient.calls.jobs import JobCalls
from zslclient.calls.samples import SampleCalls
from zslclient.calls.versions import VersionCalls
from zslclient.connection import Connection

DEFAULT_ADDRESS = "127.0.0.1:50051"


class Client(ClassifierCalls, ClassCalls, SampleCalls, JobCalls, VersionCalls, InferenceCalls):
    """A connection to a server, safe to share between threads. The address defaults to `ZSL_SERVER`, then loopback."""

    def __init__(self, address: str | None = None) -> None:
        self._link = Connection(address or os.environ.get("ZSL_SERVER") or DEFAULT_ADDRESS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.channel.close()
