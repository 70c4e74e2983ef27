"""The address of a caller that has no key. It is spelt alike on both ports, and through a relay."""

import secrets
from functools import lru_cache
from urllib.parse import unquote


def address_of_host(host: str) -> str:
    return host.removeprefix("::ffff:")  # IPv4, on a socket that takes both


@lru_cache(1024)
def address_of_peer(peer: str) -> str:
    """gRPC names a peer as `ipv4:HOST:PORT`, `ipv6:[HOST]:PORT` or `unix-abstract:NAME`, percent-encoded."""
    return address_of_host(unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")) or peer


def relay_name(host: str) -> str:
    """A name for a relay's Unix socket, from which `address_of_peer` reads the host that it stands for."""
    return f"\0{host}:{secrets.token_hex(8)}"
