"""Commands on versions."""

from __future__ import annotations

import json
from collections.abc import Iterator

import click

import zslclient
from zslclient.cli.common import (
    Answer,
    command,
    confirm_deleting,
    parse_number,
    version_argument,
    version_option,
    yes_option,
)
from zslclient.terminal import display


@command("versions")
@click.argument("name")
def versions(client: zslclient.Client, name: str) -> Answer:
    """List a classifier's versions, newest first."""
    found = client.list_versions(name)
    rows = [
        (
            one.number,
            one.live,
            one.recipe.method,
            one.class_count,
            *display.figures(one.metrics),
            one.create_time,
            one.cause,
        )
        for one in found
    ]
    header = "version", "live", "method", "classes", *display.FIGURES, "made", "cause"
    return Answer(found, display.table(header, rows))


@command("show")
@click.argument("name")
@version_option
def show(client: zslclient.Client, name: str, version: int) -> Answer:
    """Show a version, with every setting."""
    found = client.get_version(name, version)
    lines = [*display.version(found), f"Cause: {found.cause}"]
    if found.candidates:
        tried = [(one.name, one.t1, f"{one.weight:.0%}") for one in found.candidates]
        lines += ["", *display.table(("auto tried", "held-out T1", "weight"), tried)]
    settings = [(key, json.dumps(value)) for key, value in found.recipe.settings.items()]
    return Answer(found, [*lines, "", *display.table(("setting", "value"), settings)])


@command("compare")
@click.argument("name")
@click.argument("old", type=parse_number)
@click.argument("new", type=parse_number, required=False)
def compare(client: zslclient.Client, name: str, old: int, new: int | None) -> Answer:
    """Show how two versions differ. NEW defaults to the live one."""
    found = zslclient.compare_versions(client, name, old, new or 0)
    return Answer(found, [*_accuracy_table(found), "", *_differences(found)])


@command("promote")
@click.argument("name")
@version_argument
def promote(client: zslclient.Client, name: str, version: int) -> Answer:
    """Make a version's model live, with today's classes."""
    live = client.promote_version(name, version)
    remark = "" if live == version else f" It has the model of version {version}, and today's classes."
    return Answer({"version": live}, [display.standing(live) + remark])


@command("rollback")
@click.argument("name")
@version_argument
def rollback(client: zslclient.Client, name: str, version: int) -> Answer:
    """Go back to a version's model and classes."""
    done = client.roll_back_version(name, version)
    changes = display.named_lists({"Classes dropped": done.dropped_classes, "Classes restored": done.restored_classes})
    return Answer(done, [f"Version {done.version} is live, with the model and classes of version {version}.", *changes])


@command("delete-version")
@click.argument("name")
@version_argument
@yes_option
def delete_version(client: zslclient.Client, name: str, version: int, yes: bool) -> Answer:
    """Delete a version that is not live."""
    confirm_deleting(client, name, f"Delete version {version} of {name}?", yes)
    client.delete_version(name, version)
    return Answer({"deleted": version}, [f"Deleted version {version}."])


@command("prune")
@click.argument("name")
@click.option("--keep", type=parse_number, required=True, metavar="N", help="How many of the newest versions to keep.")
@yes_option
def prune(client: zslclient.Client, name: str, keep: int, yes: bool) -> Answer:
    """Delete old versions. The live one stays."""
    confirm_deleting(client, name, f"Delete all versions of {name} but the newest {keep} and the live one?", yes)
    count = client.prune_versions(name, keep)
    return Answer({"deleted_count": count}, [f"Versions deleted: {count}."])


def _accuracy_table(found: zslclient.Comparison) -> Iterator[str]:
    rows = []
    for version, tested in ((found.old, found.old_metrics), (found.new, found.new_metrics)):
        metrics = tested or version.expected_metrics
        source = "test samples" if tested else "held-out seen classes" if metrics else None
        rows.append((version.number, version.recipe.method, version.class_count, *display.figures(metrics), source))
    return display.table(("version", "method", "classes", *display.FIGURES, "measured on"), rows)


def _differences(found: zslclient.Comparison) -> Iterator[str]:
    classes = {
        "Classes added": found.added_classes,
        "Classes removed": found.removed_classes,
        "Classes renamed": [f"{old} to {new}" for old, new in found.renamed_classes.items()],
        "Prototypes changed": found.changed_prototypes,
    }
    yield from display.named_lists(classes) or ["The classes are the same."]
    if found.changed_settings:
        rows = [
            (key, *(None if value is None else json.dumps(value) for value in pair))
            for key, pair in found.changed_settings.items()
        ]
        yield ""
        yield from display.table(("setting", f"version {found.old.number}", f"version {found.new.number}"), rows)
    else:
        yield "The settings are the same."
