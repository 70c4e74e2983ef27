"""Every method's settings, from their schemas, with the values that the presets give them."""

import json
from collections.abc import Iterable
from typing import Any

from tools.reference.markdown import code_list, table
from zslengine.methods.catalogue import ADDITIONS, BASES, resolve
from zslengine.methods.presets import PRESETS

_Fields = dict[str, dict[str, Any]]  # each setting's JSON schema, by its name


def blocks() -> list[str]:
    boosts = {
        f"`+{name}`": {f"{name}.{key}": schema for key, schema in settings.model_json_schema()["properties"].items()}
        for name, settings in ADDITIONS.items()
    }
    result = ["## Meanings"]
    for title, fields in (_fields_by_bases() | boosts).items():
        rows = [(f"`{key}`", _allowed(schema), schema["description"]) for key, schema in fields.items()]
        result += [f"### {title}", table(["setting", "allowed", "meaning"], rows)]
    result.append("## Presets")
    for name, base in BASES.items():
        result += [f"### `{name}`", *_values(name, base.schema.model_fields)]
    boost_keys = [key for fields in boosts.values() for key in fields]
    result += ["### Boosts, over a GAN", *_values("+".join(["f-clswgan", *ADDITIONS]), boost_keys)]
    return [*result, "### HarST over `dem`", *_values("dem+harst", ["harst.rounds", "harst.selection"])]


def _fields_by_bases() -> dict[str, _Fields]:
    """Group the settings, so that each stands once under the bases that share it."""
    schemas = {name: base.schema.model_json_schema()["properties"] for name, base in BASES.items()}
    groups: dict[str, _Fields] = {}
    for fields in schemas.values():
        for key, schema in fields.items():
            bases = [name for name in BASES if schemas[name].get(key, {}).get("description") == schema["description"]]
            groups.setdefault("Every base" if len(bases) == len(BASES) else code_list(bases), {})[key] = schema
    return groups


def _values(method: str, keys: Iterable[str]) -> list[str]:
    presets = [resolve(method, preset).settings for preset in PRESETS]
    values = {key: [_spelled(preset[key]) for preset in presets] for key in keys}
    constant = [f"{key}={row[0]}" for key, row in values.items() if len(set(row)) == 1]
    varying = [(f"`{key}`", *row) for key, row in values.items() if len(set(row)) > 1]
    return [f"In every preset: {code_list(constant)}." if constant else "", table(["setting", *PRESETS], varying)]


def _allowed(schema: dict[str, Any]) -> str:
    kind = schema.get("anyOf", [schema])[0]
    if "enum" in kind:
        return code_list(kind["enum"])
    if kind["type"] == "object":
        return "positive numbers, by name"
    if kind["type"] == "boolean":
        return "`true`, `false`"
    low = f"{kind['minimum']:g}" if "minimum" in kind else f"above {kind['exclusiveMinimum']:g}"
    high = f"{kind['maximum']:g}" if "maximum" in kind else f"below {kind['exclusiveMaximum']:g}"
    return f"{low} to {high}"


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
