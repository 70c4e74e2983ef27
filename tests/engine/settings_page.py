"""Writes docs/settings.md from the schemas, so that the two cannot drift apart."""

import json
from pathlib import Path

from zslengine.methods.catalogue import BASES, BOOSTS, resolve
from zslengine.methods.presets import PRESETS

PATH = Path(__file__).parents[2] / "docs" / "settings.md"
INTRODUCTION = """\
<!-- Written by `python -m tests.engine.settings_page`; change zslengine/settings.py instead. -->
# Settings

Change a setting with `zsl train --set KEY=VALUE`, or with `settings={...}` in Python. A boost's settings carry its
name, as in `hars.beta`. Where a value is `null`, training chooses it, unless its line says otherwise.
A version records every value that it used.

The default preset is `quick`. The `paper-*` presets are the published recipes, and take hours on a CPU. Where
HardBoost gives a value, it serves with or without a boost, so that a comparison changes one thing. Where no paper has
a value for FLO, CUB's serves. `gaussian` ignores the presets.
"""


def table(headings, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [headings, ["---"] * len(headings), *rows])


def allowed(schema):
    kind = schema.get("anyOf", [schema])[0]
    if "enum" in kind:
        return ", ".join(map(shown, kind["enum"]))
    if kind["type"] == "object":
        return "positive numbers, by name"
    if kind["type"] == "boolean":
        return "`true`, `false`"
    low = f"{kind['minimum']:g}" if "minimum" in kind else f"above {kind['exclusiveMinimum']:g}"
    high = f"{kind['maximum']:g}" if "maximum" in kind else f"below {kind['exclusiveMaximum']:g}"
    return f"{low} to {high}"


def shown(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def meanings(title, prefix, fields):
    rows = [[f"`{prefix}{key}`", allowed(own), own["description"]] for key, own in fields.items()]
    return f"\n### {title}\n\n" + table(["setting", "allowed", "meaning"], rows)


def all_meanings():
    """A setting stands once, under the bases that share it."""
    owners = {}
    for name, base in BASES.items():
        for key, own in base.schema.model_json_schema()["properties"].items():
            owners.setdefault((key, own["description"]), (own, []))[1].append(f"`{name}`")
    groups = {}
    for (key, _), (own, names) in owners.items():
        groups.setdefault("Every base" if len(names) == len(BASES) else ", ".join(names), {})[key] = own
    boosts = [(f"`+{name}`", f"{name}.", own.schema.model_json_schema()["properties"]) for name, own in BOOSTS.items()]
    return "".join(meanings(*part) for part in [*((title, "", fields) for title, fields in groups.items()), *boosts])


def values(title, method, keys):
    presets = [resolve(method, preset).settings for preset in PRESETS]
    rows = [[f"`{key}`", *(shown(preset[key]) for preset in presets)] for key in keys]
    return f"\n### {title}\n\n" + table(["setting", *PRESETS], rows)


def page():
    bases = [values(f"`{name}`", name, base.schema.model_fields) for name, base in BASES.items()]
    boost_keys = [f"{name}.{key}" for name, boost in BOOSTS.items() for key in boost.schema.model_fields]
    boosts = values("Boosts, over a GAN", "+".join(["f-clswgan", *BOOSTS]), boost_keys)
    rounds = values("HarST over `dem`", "dem+harst", ["harst.rounds", "harst.selection"])
    return "".join([INTRODUCTION, "\n## Meanings\n", all_meanings(), "\n## Presets\n", *bases, boosts, rounds])


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
