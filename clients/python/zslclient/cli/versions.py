"""Commands on versions."""

import json
from collections.abc import Iterator

import click

import zslclient
from zslclient.cli.common import Client, Output, command, confirm_deleting, parse_number, version_option, yes_option
from zslclient.terminal import accuracy, display


@command("versions")
def versions(client: Client, name: str) -> Output:
    """List a classifier's versions, newest first, with the cause of each."""
    found, rows = client.list_versions(name), []
    for entry in found:
        identity = (
            entry.number,
            entry.live,
            entry.recipe.method + (" (tuned)" if entry.tuned else ""),
            entry.class_count,
        )
        rows.append(accuracy.Row(identity, entry, entry.metrics, (entry.create_time, entry.cause)))
    return Output(found, accuracy.versions_table(("version", "live", "method", "classes"), rows, ("made", "cause")))


@command("show")
@version_option
def show(client: Client, name: str, version: int) -> Output:
    """Show a version, with its settings and what `auto` tried."""
    found = client.get_version(name, version)
    lines = [*accuracy.described(found), f"Cause: {found.cause}"]
    if found.candidates:
        tried = [(candidate.name, candidate.t1, f"{candidate.weight:.0%}") for candidate in found.candidates]
        lines += ["", *display.table(("auto tried", "held-out accuracy", "weight"), tried)]
    settings = [(key, json.dumps(value)) for key, value in found.recipe.settings.items()]
    return Output(found, [*lines, "", *display.table(("setting", "value"), settings)])


@command("compare")
@click.argument("old", type=parse_number)
@click.argument("new", type=parse_number, required=False)
def compare(client: Client, name: str, old: int, new: int | None) -> Output:
    """Show how two versions differ in accuracy, classes and settings. NEW defaults to the live one."""
    found = zslclient.compare_versions(client, name, old, new or 0)
    return Output(found, [*_accuracy_table(found), "", *_differences(found)])


@command("promote")
@click.argument("version", type=parse_number)
def promote(client: Client, name: str, version: int) -> Output:
    """Make a version's model live, with the current classes."""
    live = client.promote_version(name, version)
    remark = "" if live == version else f" It has the model of version {version}, and today's classes."
    return Output({"version": live}, [display.live_status(live) + remark])


@command("rollback")
@click.argument("version", type=parse_number)
def rollback(client: Client, name: str, version: int) -> Output:
    """Make a version's model and classes live again, under a new number. Samples stay as they are."""
    done = client.roll_back_version(name, version)
    changes = display.named_lists({"Classes dropped": done.dropped_classes, "Classes restored": done.restored_classes})
    return Output(done, [f"Version {done.version} is live, with the model and classes of version {version}.", *changes])


@command("delete-version")
@click.argument("version", type=parse_number)
@yes_option
def delete_version(client: Client, name: str, version: int, yes: bool) -> Output:
    """Delete a version that is not live."""
    confirm_deleting(client, name, f"Delete version {version} of {name}?", yes)
    client.delete_version(name, version)
    return Output({"deleted": version}, [f"Deleted version {version}."])


@command("prune")
@click.option("--keep", type=parse_number, required=True, metavar="N", help="Keep the newest N versions.")
@yes_option
def prune(client: Client, name: str, keep: int, yes: bool) -> Output:
    """Delete old versions. The live one stays, and so do those that open jobs start from."""
    confirm_deleting(client, name, f"Delete all versions of {name} but the newest {keep} and the live one?", yes)
    count = client.prune_versions(name, keep)
    return Output({"deleted_count": count}, [f"Versions deleted: {count}."])


def _accuracy_table(found: zslclient.Comparison) -> Iterator[str]:
    rows = [
        accuracy.Row((version.number, version.recipe.method, version.class_count), version, tested)
        for version, tested in ((found.old, found.old_metrics), (found.new, found.new_metrics))
    ]
    return accuracy.versions_table(("version", "method", "classes"), rows)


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
