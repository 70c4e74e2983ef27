"""Where the server is, and how to reach it. What the caller leaves out comes from the environment."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import grpc

from zslapi.limits import CHANNEL_OPTIONS
from zslapi.v1 import (
    classifiers_pb2_grpc,
    encoders_pb2_grpc,
    inference_pb2_grpc,
    jobs_pb2_grpc,
    review_pb2_grpc,
    versions_pb2_grpc,
)
from zslclient.arguments import FilePath
from zslclient.errors import ZslError

DEFAULT_ADDRESS = "127.0.0.1:50051"
# A server pings a silent caller every 60 s, and so gets in first. It must: release 0.3.0 hangs up on frequent pings.
_PING_AFTER_SECONDS = 65
_ANSWER_SECONDS = 10  # for a ping, and for a new connection
_LOOPBACK = re.compile(r"(ipv[46]:)?((localhost|127(\.\d+){3}|\[::1\]):\d+(,|$))+")
_SWITCH = {"": False, "0": False, "false": False, "1": True, "true": True}


@dataclass(frozen=True)
class Endpoint:
    address: str
    credentials: grpc.ChannelCredentials | None
    metadata: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def of(cls, address: str | None, api_key: str | None, tls: bool | None, ca_file: FilePath | None) -> Self:
        address = address or os.environ.get("ZSL_SERVER") or DEFAULT_ADDRESS
        if address.isdecimal() or address.lower().startswith(("http://", "https://", "grpc://")):
            raise ZslError(f"the server's address is {address!r}; give HOST:PORT, such as 127.0.0.1:50051")
        if re.match(r"([\w.-]+|\[[\w:]+\]):\d+,", address):
            raise ZslError(
                f"the server's address is {address!r}; for several servers, give a name that resolves to them all, "
                "or a list such as ipv4:10.0.0.1:50051,10.0.0.2:50051"
            )
        key = (os.environ.get("ZSL_API_KEY", "") if api_key is None else api_key).strip()
        if not re.fullmatch(r"[!-~]{0,256}", key):
            raise ZslError("the API key is not one word of ASCII; copy it as `zsl-server keys create` printed it")
        return cls(address, _credentials(tls, ca_file), (("authorization", f"Bearer {key}"),) if key else ())

    def open(self, library: Any = grpc) -> Any:
        """Open a channel of `grpc`, or of `grpc.aio`."""
        options = [
            *CHANNEL_OPTIONS,
            # By default, a restarted server may go unnoticed for minutes.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 2000),
            # By default, a call waits for good on a machine that has gone silent.
            ("grpc.keepalive_time_ms", int(1000 * _PING_AFTER_SECONDS)),
            ("grpc.keepalive_timeout_ms", int(1000 * _ANSWER_SECONDS)),
            ("grpc.http2.ping_timeout_ms", int(1000 * _ANSWER_SECONDS)),
            ("grpc.http2.max_pings_without_data", 0),  # no limit
            ("grpc.min_reconnect_backoff_ms", int(1000 * _ANSWER_SECONDS)),  # in fact, how long connecting may take
            ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(self.address))),
        ]
        if self.credentials is None:
            return library.insecure_channel(self.address, options)
        return library.secure_channel(self.address, self.credentials, options)

    def translated(self, error: grpc.RpcError) -> ZslError:
        code, details = error.code(), error.details() or ""
        # The server's own messages for this code start with "the". Any other comes from gRPC.
        if code == grpc.StatusCode.UNAVAILABLE and not details.startswith("the "):
            details = self._unreachable(details)
        elif code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
            details += "; send less in each call"
        elif code == grpc.StatusCode.DEADLINE_EXCEEDED:
            details = f"{self.address} did not answer in time, though a write may still take effect; allow longer"
        elif code == grpc.StatusCode.CANCELLED:
            details = "the call was cancelled: the client closed, or the server is full or stopping; call again"
        elif code == grpc.StatusCode.UNIMPLEMENTED:
            details = f"the server at {self.address} is too old for this call; upgrade the server"
        return ZslError(details, code)

    def _unreachable(self, details: str) -> str:
        if re.search(r"ping timeout|keepalive|watchdog", details, re.IGNORECASE):
            return f"the server at {self.address} has gone silent; check its machine and the network, and call again"
        if self.credentials is not None and re.search(r"handshake|hostname|peer name|ssl", details, re.IGNORECASE):
            return (
                f"TLS failed with {self.address}; check that the server has a certificate for that name, "
                "and that ZSL_CA_FILE holds its issuer's"
            )
        suspect = "the address" if self.credentials or "refused" in details else "the address and ZSL_TLS"
        return f"no server answers at {self.address}; start one with `zsl-server serve`, or check {suspect}"


class Stubs:
    def __init__(self, channel: grpc.Channel) -> None:
        self.channel = channel
        self.classifiers = classifiers_pb2_grpc.ClassifierServiceStub(channel)
        self.encoders = encoders_pb2_grpc.EncoderServiceStub(channel)
        self.jobs = jobs_pb2_grpc.JobServiceStub(channel)
        self.review = review_pb2_grpc.ReviewServiceStub(channel)
        self.versions = versions_pb2_grpc.VersionServiceStub(channel)
        self.inference = inference_pb2_grpc.InferenceServiceStub(channel)


def _credentials(tls: bool | None, ca_file: FilePath | None) -> grpc.ChannelCredentials | None:
    if tls is False and ca_file:
        raise ZslError("ca_file is set, but tls is False; leave one of them out")
    if tls is not False and (ca_file := ca_file or os.environ.get("ZSL_CA_FILE")):
        try:
            roots = Path(ca_file).read_bytes()
        except OSError as error:
            raise ZslError(f"cannot read the CA file {ca_file} ({error.strerror}); check its path") from None
        if b"-----BEGIN CERTIFICATE-----" not in roots:
            raise ZslError(f"the CA file {ca_file} holds no certificate; give one as PEM")
        return grpc.ssl_channel_credentials(roots)
    if tls is None and (tls := _SWITCH.get(os.environ.get("ZSL_TLS", "").strip().lower())) is None:
        raise ZslError(f"ZSL_TLS is {os.environ['ZSL_TLS']!r}; set it to 1 or 0")
    return grpc.ssl_channel_credentials() if tls else None
