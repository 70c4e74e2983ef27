"""Commands on versions."""

import json
from collections.abc import Iterator

import click

import zslclient
from zslclient.cli.common import Client, Output, command, confirm_deleting, parse_number, version_option, yes_option
from zslclient.terminal import accuracy, display, routing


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
        rows.append(
            accuracy.Row(
                identity, entry, entry.metrics, (entry.create_time, entry.cause + "; held back" * entry.held_back)
            )
        )
    return Output(found, accuracy.versions_table(("version", "live", "method", "classes"), rows, ("made", "cause")))


@command("show")
@version_option
def show(client: Client, name: str, version: int) -> Output:
    """Show a version, with its settings and what `auto` tried."""
    found = client.get_version(name, version)
    lines = [*accuracy.described(found), f"Cause: {found.cause}"]
    if data := found.training_set:
        lines.append(f"Training data: {data.rows:,} rows of {data.class_count:,} classes, digest {data.digest[:12]}")
    if found.candidates:
        tried = [(candidate.name, candidate.t1, f"{candidate.weight:.0%}") for candidate in found.candidates]
        lines += ["", *display.table(("auto tried", "held-out accuracy", "weight"), tried)]
    settings = [(key, json.dumps(value)) for key, value in found.recipe.settings.items()]
    return Output(found, [*lines, "", *display.table(("setting", "value"), settings)])


@command("compare")
@click.argument("old", type=parse_number)
@click.argument("new", type=parse_number, required=False)
def compare(client: Client, name: str, old: int, new: int | None) -> Output:
    """Show how two versions differ in accuracy, data, classes and settings. NEW defaults to the live one."""
    found = zslclient.compare_versions(client, name, old, new or 0)
    return Output(found, [*_accuracy_table(found), *_on_the_same_rows(found), "", *_differences(found)])


@command("promote")
@click.argument("version", type=parse_number)
def promote(client: Client, name: str, version: int) -> Output:
    """Make a version's model live, with the current classes."""
    live = client.promote_version(name, version)
    remark = "" if live == version else f" It has the model of version {version}, and today's classes."
    return Output({"version": live}, [display.live_status(live) + remark, *_routing(client, name, live)])


@command("rollback")
@click.argument("version", type=parse_number)
def rollback(client: Client, name: str, version: int) -> Output:
    """Make a version's model and classes live again, under a new number. Samples stay as they are."""
    done = client.roll_back_version(name, version)
    changes = display.named_lists({"Classes dropped": done.dropped_classes, "Classes restored": done.restored_classes})
    return Output(
        done,
        [
            f"Version {done.version} is live, with the model and classes of version {version}.",
            *changes,
            *_routing(client, name, done.version),
            *display.warnings(done.warnings),
        ],
    )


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


def _routing(client: Client, name: str, version: int) -> list[str]:
    found = client.get_version(name, version).routing
    return list(routing.summary(found)) if found else []


def _accuracy_table(found: zslclient.Comparison) -> Iterator[str]:
    rows = [
        accuracy.Row((version.number, version.recipe.method, version.class_count), version, tested)
        for version, tested in ((found.old, found.old_metrics), (found.new, found.new_metrics))
    ]
    yield from accuracy.versions_table(("version", "method", "classes"), rows)
    for row in rows:
        if row.tested and row.version.recipe.pool.startswith("test"):
            yield f"Version {row.version.number} was also trained on the test rows of its time, without their labels."


def _on_the_same_rows(found: zslclient.Comparison) -> Iterator[str]:
    """The table already says it if both versions were scored on just these rows."""
    if (scores := found.head_to_head) is None:
        return
    in_table = {metrics.rows if metrics else 0 for metrics in (found.old_metrics, found.new_metrics)}
    old, new = found.old.number, found.new.number
    figures = f"version {old} gets {scores.old_accuracy:.1f}%, and version {new} gets {scores.new_accuracy:.1f}%"
    if scores.source == "held-out":
        yield f"On training rows that both had, and that each training held out, {figures}."
    elif scores.source != "test":
        yield f"On {scores.rows:,} rows that both were trained on, which flatters both, {figures}."
    elif in_table != {scores.rows} or scores.clearly_worse:
        yield f"On the same {scores.rows:,} test rows, which neither was trained on, {figures}."
    if scores.clearly_worse:
        yield from (f"Version {new} is clearly worse.", "")
        yield from accuracy.losses_table(scores, new)


def _data_change(change: zslclient.DataChange) -> str:
    counts = {"added": change.added, "removed": change.removed, "relabelled": change.relabeled}
    if not any(counts.values()):
        return "The training data are the same."
    changes = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"The training data changed. Rows: {changes}, {change.unchanged:,} unchanged."


def _differences(found: zslclient.Comparison) -> Iterator[str]:
    if found.data_change:
        yield _data_change(found.data_change)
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
