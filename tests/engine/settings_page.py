"""Writes docs/settings.md from the schemas, so that the two cannot drift apart."""

import json
from pathlib import Path

from zslengine.methods import BASES, BOOSTS
from zslengine.presets import PRESETS

PATH = Path(__file__).parents[2] / "docs" / "settings.md"
INTRODUCTION = """\
<!-- Written by `python -m tests.engine.settings_page`; change zslengine/settings.py instead. -->
# Settings

Change a setting with `zsl train --set KEY=VALUE`, or with `settings={...}` in Python. A boost's settings carry its
name, as in `hars.beta`. Where a value is `null`, training chooses it, unless its line says otherwise.
A version records every value that it used.

The default preset is `quick`. The `paper-*` presets are the published recipes, and take hours on a CPU; a method
that no paper covers ignores them.
"""


def table(headings, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [headings, ["---"] * len(headings), *rows])


def allowed(schema):
    kind = schema.get("anyOf", [schema])[0]
    if "enum" in kind:
        return ", ".join(map(shown, kind["enum"]))
    if kind["type"] == "boolean":
        return "`true`, `false`"
    low = f"{kind['minimum']:g}" if "minimum" in kind else f"above {kind['exclusiveMinimum']:g}"
    high = f"{kind['maximum']:g}" if "maximum" in kind else f"below {kind['exclusiveMaximum']:g}"
    return f"{low} to {high}"


def shown(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def section(title, prefix, entry):
    fields = entry.schema.model_json_schema()["properties"]
    rows = [
        [f"`{prefix}{key}`", shown(own["default"]), allowed(own), own["description"]] for key, own in fields.items()
    ]
    text = f"\n## `{title}`\n\n" + table(["setting", "quick", "allowed", "meaning"], rows)
    presets = [getattr(entry, "presets", {}).get(name, {}) for name in PRESETS[1:]]
    rows = [
        [f"`{prefix}{key}`", *(shown(preset.get(key, own["default"])) for preset in presets)]
        for key, own in fields.items()
        if any(preset.get(key, own["default"]) != own["default"] for preset in presets)
    ]
    return text + ("\n" + table(["setting", *PRESETS[1:]], rows) if rows else "")


def page():
    bases = [section(name, "", base) for name, base in BASES.items()]
    return "".join([INTRODUCTION, *bases, *(section(f"+{name}", f"{name}.", boost) for name, boost in BOOSTS.items())])


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
