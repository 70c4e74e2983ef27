"""What a command's user calls the fields that messages name. Most are found from the command's own parameters."""

from typing import Any

import click

from zslapi.fields import Wordings
from zslclient.errors import numbered

# The other fields that a parameter fills, beside the one of its own name. `[]` marks one of several values.
_FIELDS = {
    "name": ("classifier", "classifier.name"),
    "class_name": ("changes[]", "changes[].name"),
    "class_names": ("class_name", "changes[]", "changes[].name"),
    "label": ("class_name", "changes[].name", "labels[]"),
    "ids": ("changes[]", "changes[].id"),
    "from_version": ("version",),
    "job": ("job_id",),
    "encoder": ("model",),
    "encoders": ("model", "encoder"),
}
_IN_ANY_COMMAND = {
    "changes[].name": "a class's name",
    "classes[].name": "a class's name",
    "reuse_name": "`zsl register --reuse-names`",
}
_ROWS = ("features", "examples", "changes")  # all that a command's FILE holds


def wordings_of(context: click.Context) -> Wordings:
    found: dict[str, Any] = dict(_IN_ANY_COMMAND)
    for parameter in context.command.params:
        if (name := parameter.name) not in context.params:
            continue
        value = context.params[name]
        title = parameter.opts[0] if isinstance(parameter, click.Option) else parameter.human_readable_name.rstrip(".")
        found[name] = title
        if value is not None:
            one = numbered(title, len(value)) if isinstance(value, tuple | list) else title
            found |= {field: one if "[]" in field else title for field in (f"{name}[]", *_FIELDS.get(name, ()))}
    if file := context.params.get("file"):
        found |= dict.fromkeys(_ROWS, str(file)) | {"features[]": lambda row: f"{file}: row {row}"}
    if context.command.name == "accept":  # in AcceptGroup, `name` is the class's
        found["name"] = found["class_name"]
    return found
