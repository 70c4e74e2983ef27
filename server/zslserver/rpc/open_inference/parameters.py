"""What a request asks for, beside its tensor."""

import json
from typing import Any

from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslengine.model.classes import Scope
from zslserver.rpc.open_inference.messages import Message
from zslserver.service.inference import scope_of_names
from zslserver.serving.runtime import ClassifyOptions

_OUTPUTS = ("probabilities", "class_names", "rejected")


def version_of(text: str) -> int:
    if text and not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise InvalidInputError(f"the version is {quoted(text)}; give a number, or leave it empty for the live one")
    return int(text or 0)


def options_of(parameters: Message) -> ClassifyOptions:
    """Parameters of other names are ignored, since clients send some of their own."""
    bias, rate = (number_of(parameters, name, float) for name in ("unseen_bias", "false_reject_rate"))
    return ClassifyOptions(_scope_of(_value(parameters, "scope", "all")), bias, rate)


def labels_of(parameters: Message) -> list[str]:
    return (
        _names("labels", _value(parameters, "labels", "[]"), "a JSON list of names") if "labels" in parameters else []
    )


def outputs_of(request: Message) -> dict[str, int]:
    """Map each output that is asked for to the number of best classes to give in its place, or to 0 for the tensor."""
    wanted = {}
    for output in request.outputs:
        if output.name not in _OUTPUTS or output.name in wanted:
            raise InvalidInputError(
                f"outputs has {quoted(output.name)}; name each of {', '.join(_OUTPUTS)} at most once"
            )
        count = wanted[output.name] = number_of(output.parameters, "classification", int)
        if count < 0 or (count and output.name != "probabilities"):
            raise InvalidInputError(f"{output.name} has classification {count}; set it on probabilities, to 1 or more")
    return wanted or dict.fromkeys(_OUTPUTS, 0)


def number_of(parameters: Message, name: str, kind: type) -> Any:
    """Text counts too, since some clients have no parameters of type double."""
    value = _value(parameters, name, 0)
    try:
        return kind(str(value))
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise InvalidInputError(f"the parameter {name} is {quoted(str(value))}; give {wanted}") from None


def _value(parameters: Message, name: str, default: object) -> Any:
    field = parameters[name].WhichOneof("parameter_choice") if name in parameters else None
    return getattr(parameters[name], field) if field else default


def _scope_of(value: object) -> Scope:
    if value in ("all", "unseen"):
        return str(value)
    return scope_of_names(_names("scope", value, "all, unseen or a JSON list of names"))


def _names(parameter: str, value: object, wanted: str) -> list[str]:
    try:
        names = json.loads(str(value))
    except (ValueError, RecursionError):
        names = None
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InvalidInputError(f"the parameter {parameter} is {quoted(str(value))}; give {wanted}")
    return names
