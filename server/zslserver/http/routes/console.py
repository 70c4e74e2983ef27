"""The console's files. They hold no data, so they need no key."""

import hashlib
from functools import cache
from pathlib import Path

from grpc import StatusCode

import zslviews
from zslengine.checks import quoted
from zslserver import console
from zslserver.http.call import Call
from zslserver.http.replies import HttpError, Reply

PATH = "/console/{name}"

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Trusted Types make the browser refuse `innerHTML` and its kin, so a user's text cannot become markup by mistake.
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    b"trusted-types 'none'"
)
_HEADERS = (
    (b"content-security-policy", _POLICY),
    (b"x-frame-options", b"DENY"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),  # so that an upgrade never mixes old files with new
)


async def page(call: Call) -> Reply:
    return _unless_cached(_reply_with(console.FOLDER / "index.html"), call)


async def file(call: Call) -> Reply:
    if (path := _paths().get(call.name)) is None:
        raise HttpError(404, StatusCode.NOT_FOUND, f"the console has no file {quoted(call.name)}; open / instead")
    return _unless_cached(_reply_with(path), call)


@cache
def _paths() -> dict[str, Path]:
    """A caller's words are only looked up here, and never joined to a path."""
    return {
        prefix + path.relative_to(folder).as_posix(): path
        for prefix, folder in (("", console.FOLDER), ("views/", zslviews.FOLDER))
        for path in folder.rglob("*")
        if path.suffix in _TYPES and path.name != "index.html"
    }


@cache
def _reply_with(path: Path) -> Reply:
    body = path.read_bytes()
    tag = b"etag", f'"{hashlib.sha256(body).hexdigest()[:32]}"'.encode()
    return Reply(body, 200, f"{_TYPES[path.suffix]}; charset=utf-8".encode(), (tag, *_HEADERS))


def _unless_cached(reply: Reply, call: Call) -> Reply:
    is_cached = (b"etag", call.headers.get(b"if-none-match")) in reply.headers
    return reply._replace(body=b"", status=304) if is_cached else reply
