"""What `zsl-server serve` was told."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Certificate(NamedTuple):
    key: Path
    chain: Path


@dataclass(frozen=True)
class ServerOptions:
    listen: Address
    http_listen: Address | None
    http_is_default: bool  # no one asked for that port, so the server starts without it if it is taken
    allow_origin: tuple[str, ...]
    allow_host: tuple[str, ...]
    processes: int
    workers: int
    require_keys: bool
    certificate: Certificate | None
    device: str
    model_memory: int  # MiB
    job_memory: int | None  # MiB; None leaves it to the workers' real memory
    metrics_listen: Address | None
    drain_seconds: float
    grace_seconds: float
