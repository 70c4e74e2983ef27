"""Listening sockets. None lets another program share its port."""

import logging
import socket

from zslserver.errors import UnavailableError
from zslserver.options import Address, ServerOptions

log = logging.getLogger(__name__)


def grpc_listener(address: Address) -> socket.socket:
    """Like gRPC itself, it takes either wildcard to mean both IPv4 and IPv6."""
    is_wildcard = address.host in ("0.0.0.0", "[::]")
    try:
        if is_wildcard and socket.has_dualstack_ipv6():
            return socket.create_server(
                ("::", address.port), family=socket.AF_INET6, backlog=socket.SOMAXCONN, dualstack_ipv6=True
            )
        return _listener(address)
    except OSError:
        raise cannot_listen(address, "--listen") from None


def http_listener(options: ServerOptions) -> socket.socket | None:
    if options.http_listen is None:
        return None
    try:
        return _listener(options.http_listen)
    except OSError:
        error = cannot_listen(options.http_listen, "--http-listen")
        if not options.http_is_default:
            raise error from None
        log.warning("serving gRPC alone, because HTTP %s", error)
        return None


def cannot_listen(address: Address, flag: str) -> UnavailableError:
    return UnavailableError(f"cannot listen on {address}; stop what is using it, or change {flag}")


def print_ready(options: ServerOptions, port: int, http: socket.socket | None, metrics: Address | None) -> None:
    """Scripts wait for these lines, and take the last to mean that everything serves."""
    if metrics:
        print(f"metrics on {metrics}")
    if http and options.http_listen:
        print(f"http on {Address(options.http_listen.host, http.getsockname()[1])}")
    print(f"listening on {Address(options.listen.host, port)}", flush=True)


def _listener(address: Address) -> socket.socket:
    host = address.host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, address.port), family=family, backlog=socket.SOMAXCONN)
