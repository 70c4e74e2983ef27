"""Reads JSON bodies, with errors that name the field and the cure.

The decoder holds the interpreter's lock, on any thread. So the work that one step may do is bounded.
"""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from zslengine.checks import quoted, suggestion
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.http.limits import MOST_JSON_VALUES

Value = TypeVar("Value")
Int32 = Annotated[int, msgspec.Meta(ge=-(1 << 31), le=(1 << 31) - 1)]  # as in the protos
Int64 = Annotated[int, msgspec.Meta(ge=-(1 << 63), le=(1 << 63) - 1)]

# `curl -d` and `fetch` send the last two unless they are told otherwise.
JSON_TYPES = frozenset({b"application/json", b"", b"application/x-www-form-urlencoded", b"text/plain"})
_STEP_BYTES = 1 << 20
_KINDS = {
    "array": "a list",
    "object": "an object",
    "str": "a string",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
}


def decoded(decoder: "msgspec.json.Decoder[Value]", body: bytes) -> Value:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise invalid_field(error, decoder.type) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise InvalidInputError(
            f"the body is not JSON in UTF-8 ({cause.removeprefix('JSON is malformed: ')}); correct it, "
            "or say what it is with a header such as `Content-Type: image/jpeg`"
        ) from None


def check_value_count(body: bytes, find_features: Callable[[], msgspec.Raw] = msgspec.Raw) -> None:
    """Refuse a body that would become too many objects. Features do not count, since they are decoded in steps."""
    if len(body) <= MOST_JSON_VALUES or len(body) - len(features := find_features()) <= MOST_JSON_VALUES:
        return
    if _value_count(body) - _value_count(bytes(features)) > MOST_JSON_VALUES:
        raise LimitError(f"the body has over {MOST_JSON_VALUES} commas and opening brackets; send less in each call")


def _value_count(text: bytes) -> int:
    starts = range(0, len(text), _STEP_BYTES)
    return sum(text.count(mark, start, start + _STEP_BYTES) for start in starts for mark in b",[{")


def invalid_field(error: msgspec.ValidationError, shape: Any) -> InvalidInputError:
    """Put the decoder's complaint in the server's own form. `shape` is the struct that was expected."""
    text, field = str(error), "the body"
    if place := re.search(r" - at `\$\.([\w.\[\]]+)`\Z", text):
        text, field = text[: place.start()], place[1]
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", text, re.DOTALL):
        return unknown_key(field, unknown[1], _keys_of(shape, field))
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", text):
        return InvalidInputError(f"{field} has no key {missing[1]!r}; add it")
    if wrong := re.fullmatch(r"Expected `([\w |]+)`, got `(\w+)`", text):
        wanted = " or ".join(_KINDS.get(kind, kind) for kind in wrong[1].split(" | ") if kind != "null")
        return InvalidInputError(f"{field} is {_KINDS.get(wrong[2], wrong[2])}; give {wanted}")
    return InvalidInputError(f"{field} is out of range; give a number nearer to 0")


def unknown_key(place: str, key: str, known: list[str]) -> InvalidInputError:
    advice = suggestion(key, known, f"use {', '.join(known)}")
    return InvalidInputError(f"{place} has the unknown key {quoted(key)}; {advice}")


def _keys_of(shape: Any, field: str) -> list[str]:
    """Return the keys of the struct, or of the optional struct that is its `field`."""
    fields = {entry.name: entry.type for entry in msgspec.structs.fields(shape)}
    return _keys_of(get_args(fields[field])[0], "") if field in fields else list(fields)
