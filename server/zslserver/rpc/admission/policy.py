"""What an RPC declares about itself: who may call it, and what kind of call it is."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from zslserver.values import Role

Method = TypeVar("Method", bound=Callable[..., Any])


class CallKind(StrEnum):
    CLASSIFICATION = "classification"
    CLASSIFICATION_STREAM = "classification stream"
    MANAGEMENT = "management"
    TRANSFER = "transfer"
    WATCH = "watch"
    HEALTH = "health"
    HEALTH_WATCH = "health watch"
    REFLECTION = "reflection"


# Their requests are only names, and must be small. Every gRPC call that needs no key is among them.
SMALL_KINDS = frozenset({CallKind.WATCH, CallKind.HEALTH, CallKind.HEALTH_WATCH, CallKind.REFLECTION})


class Policy(NamedTuple):
    role: Role | None  # None if it needs no key
    kind: CallKind
    is_write: bool = False  # whether it takes one request, and that has a request id


def rpc(role: Role | None, kind: CallKind = CallKind.MANAGEMENT) -> Callable[[Method], Method]:
    def declare(method: Method) -> Method:
        request = getattr(method.__annotations__.get("request"), "DESCRIPTOR", None)
        vars(method)["policy"] = Policy(role, kind, request is not None and "request_id" in request.fields_by_name)
        return method

    return declare


def policy_of(method: Callable[..., Any]) -> Policy:
    """An RPC that declares nothing needs an admin, so a new one starts out closed."""
    return getattr(method, "policy", Policy(Role.ADMIN, CallKind.MANAGEMENT))
