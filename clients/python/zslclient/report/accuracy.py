"""What the accuracy view of zslviews draws, as Connect JSON would give it to the console."""

import base64
import re
from dataclasses import fields, is_dataclass
from typing import Any

from zslclient.report.facts import Facts


def accuracy_of(facts: Facts) -> dict[str, Any]:
    expected = facts.version.expected_metrics if facts.version else None
    parts = {"tested": facts.metrics, "expected": expected, "routing": facts.routing, "mistakes": facts.mistakes}
    return {key: _as_json(part) for key, part in parts.items()}


def _as_json(value: Any) -> Any:
    if is_dataclass(value):
        return {_camel_case(field.name): _as_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _camel_case(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)
