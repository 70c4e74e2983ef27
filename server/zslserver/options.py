"""What `zsl-server serve` was told."""

from dataclasses import dataclass
from typing import NamedTuple


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Certificate(NamedTuple):
    key: bytes
    chain: bytes


@dataclass(frozen=True)
class ServerOptions:
    listen: Address
    workers: int
    require_keys: bool
    certificate: Certificate | None
    device: str
    model_memory: int  # MiB
    job_memory: int  # MiB
    metrics_listen: Address | None
    drain_seconds: float
    grace_seconds: float
