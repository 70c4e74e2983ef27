"""The routes, and which one a path leads to."""

from functools import partial
from urllib.parse import unquote

from grpc import StatusCode

from zslengine.checks import quoted, suggestion
from zslengine.errors import InvalidInputError
from zslserver.http.call import Route
from zslserver.http.replies import HttpError
from zslserver.http.routes import about, classify, connect, console, hugging_face
from zslserver.rpc.admission.policy import CallKind, Policy
from zslserver.rpc.health import HealthService
from zslserver.service.backend import Backend
from zslserver.service.health import Health
from zslserver.values import Role

_CLASSIFYING = Policy(Role.CLASSIFY, CallKind.CLASSIFICATION)
_PUBLIC = Policy(None, CallKind.MANAGEMENT)


class Router:
    def __init__(self, backend: Backend, health: Health) -> None:
        check = partial(about.health, HealthService(health, backend.stopping))
        fixed = [
            Route("/", "GET", _PUBLIC, console.page),
            Route("/openapi.json", "GET", _PUBLIC, about.description),
            Route("/health", "GET", Policy(None, CallKind.HEALTH), check),
            *connect.routes(backend),
        ]
        named = [
            Route(classify.PATH, "POST", _CLASSIFYING, partial(classify.answer, backend)),
            Route(hugging_face.PATH, "POST", _CLASSIFYING, partial(hugging_face.answer, backend), hugging_face.refuse),
            Route(console.PATH, "GET", _PUBLIC, console.file),
        ]
        self._fixed = {route.path: route for route in fixed}
        self._named = [(route.path.split("{name}"), route) for route in named]

    def find(self, raw_path: bytes) -> tuple[Route, str]:
        """Return the route, and the classifier that the path names. Its slashes may be percent-encoded or not."""
        if route := self._fixed.get(path := raw_path.decode()):
            return route, ""
        for (start, end), route in self._named:
            if path.startswith(start) and path.endswith(end) and len(path) > len(start) + len(end):
                try:
                    return route, unquote(path[len(start) : len(path) - len(end)], errors="strict")
                except UnicodeError:
                    raise InvalidInputError("the path is not UTF-8; percent-encode the name as UTF-8") from None
        advice = suggestion(path, self._fixed, "POST to /v1/classifiers/NAME/classify, or see /openapi.json")
        raise HttpError(404, StatusCode.UNIMPLEMENTED, f"there is no route {quoted(path)}; {advice}")
