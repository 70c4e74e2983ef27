"""Keeps web pages from using a server that asks for no key, and lets in the sites that its owner names.

Any page may send a POST to any address, and its browser then adds `Origin`. A page may also point its own domain at
this machine (DNS rebinding), which makes its calls same-origin, but leaves that domain in `Host`.
"""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from grpc import StatusCode

from zslengine.checks import quoted
from zslserver.http.replies import Header, HttpError, Reply
from zslserver.options import ServerOptions

_VARY = (b"vary", b"Origin")
_EXPOSED = (b"access-control-expose-headers", b"Retry-After, Zsl-Version, Zsl-Warnings")


class BrowserRules:
    def __init__(self, options: ServerOptions) -> None:
        self._is_keyless = not options.require_keys
        self._origins = {origin.rstrip("/").lower().encode() for origin in options.allow_origin}
        listened = [options.http_listen.host] if options.http_listen else []
        self._hosts = {_name_in(host) for host in (*options.allow_host, *listened, "localhost")}
        self._answers_to = lru_cache(64)(self._is_own_host)

    def check(self, headers: Mapping[bytes, bytes]) -> None:
        """A page has no key unless it was given one, so a server that asks for keys needs neither check."""
        if not self._is_keyless:
            return
        host, origin = headers.get(b"host"), headers.get(b"origin")
        if host is not None and not self._answers_to(host):
            raise _forbidden(
                f"Host is {quoted(host.decode('latin-1'))}, and this server asks for no key; call it by its IP "
                "address or as localhost, or start it with --allow-host and that name"
            )
        if origin is not None and origin.partition(b"://")[2] != host and not self._allows(origin):
            raise _foreign(origin)

    def cors_headers(self, headers: Mapping[bytes, bytes]) -> Sequence[Header]:
        if not self._origins:
            return ()
        origin = headers.get(b"origin")
        if origin is None or not self._allows(origin):
            return (_VARY,)
        return _VARY, (b"access-control-allow-origin", b"*" if b"*" in self._origins else origin), _EXPOSED

    def preflight(self, headers: Mapping[bytes, bytes]) -> Reply:
        """Answer a browser that asks whether a page may call. It sends no key with that question."""
        if not self._allows(origin := headers[b"origin"]):
            raise _foreign(origin)
        allowed = (
            (b"access-control-allow-methods", b"GET, POST"),
            (b"access-control-allow-headers", headers.get(b"access-control-request-headers", b"")),
            (b"access-control-max-age", b"600"),
        )
        return Reply(b"{}", headers=allowed)

    def _allows(self, origin: bytes) -> bool:
        return origin.lower() in self._origins or b"*" in self._origins

    def _is_own_host(self, host: bytes) -> bool:
        name = _name_in(host.decode("latin-1"))
        try:
            ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
        except ValueError:
            return name in self._hosts or "*" in self._hosts
        return True  # no one can rebind an address


def _name_in(host: str) -> str:
    return re.sub(r":[0-9]*\Z", "", host).lower().removesuffix(".")


def _foreign(origin: bytes) -> HttpError:
    shown = quoted(origin.decode("latin-1"))
    return _forbidden(
        f"Origin is {shown}, whose pages may not call this server; start it with --allow-origin and that URL"
    )


def _forbidden(message: str) -> HttpError:
    return HttpError(403, StatusCode.PERMISSION_DENIED, message)
