"""Commands on classes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import zslclient
from zslapi.names import NONE_OF_THESE
from zslclient.cli.common import Client, Output, command, version_option
from zslclient.cli.table_options import CLASS_ROLES, table_options
from zslclient.terminal import display

_SHOWN_OUTLOOKS = 10
_SHOWN_SHARES = 10


@command("register")
@click.argument("file", type=Path, required=False)
@click.option("--name", "class_name", metavar="CLASS", help="Add this one class. This needs an encoder.")
@click.option(
    "--description", "descriptions", multiple=True, help="Describe that class; repeat for several.  [default: its name]"
)
@click.option("--replace", is_flag=True, help="Replace the prototypes of classes that are already there.")
@click.option("--reuse-names", is_flag=True, help="Add classes that have former names, which the guards would skip.")
@table_options(*CLASS_ROLES)
def register(
    client: Client, name: str, file: Path | None, class_name: str | None, descriptions: tuple[str, ...], **options: Any
) -> Output:
    """Add classes, from FILE or by --name.

    FILE is a table, or a .json, .npz or .mat file. The classes can be predicted at once, and the hardest are shown,
    with the rows that they take from other classes. A class that is already there with the same prototype is skipped.
    """
    from zslclient.files.readers.classes import ClassFile
    from zslclient.workflows import registering

    if (file is None) == (class_name is None) or (file and any(descriptions)):
        raise click.UsageError("give either FILE, or --name with its --description")
    words = [text.strip() for text in descriptions if text.strip()]
    source = file or ClassFile([(class_name or "").strip()], [words])
    names, done, notes = registering.register(client, name, source, **options)
    titles = {"replaced": "Replaced", "skipped": "Already there"}
    counts = [f"{title}: {len(names[key])}." for key, title in titles.items() if names[key]]
    summary = " ".join([f"Classes registered: {len(names['registered'])}.", *counts, display.live_status(done.version)])
    lines = [
        summary,
        *notes,
        *_outlook_lines(done.outlooks),
        *_taken_lines(done.taken),
        *display.duplicate_warnings(done.outlooks),
        *display.warnings(done.warnings),
        *done.notes,
    ]
    return Output(names | vars(done), lines)


@command("rename")
@click.argument("class_name", metavar="CLASS")
@click.argument("new_name")
def rename(client: Client, name: str, class_name: str, new_name: str) -> Output:
    """Rename a class."""
    done = client.rename_class(name, class_name, new_name)
    return Output(done, [f"Renamed {class_name} to {new_name}. {display.live_status(done.version)}", *done.notes])


@command("remove")
@click.argument("class_names", metavar="CLASS...", nargs=-1, required=True)
@click.option("--merge-into", metavar="CLASS", help="Give their samples to this class. A rollback does not undo this.")
@click.option(
    "--none-of-these", is_flag=True, help="Keep their samples as rows that fit no class. A rollback does not undo this."
)
def remove(
    client: Client, name: str, class_names: tuple[str, ...], merge_into: str | None, none_of_these: bool
) -> Output:
    """Remove classes, or merge them into another.

    Without either flag, their samples stay but are not trained on, and a rollback brings both back.
    """
    if none_of_these and merge_into is not None:
        raise click.UsageError("give either --merge-into or --none-of-these")
    done = client.remove_classes(name, class_names, merge_into=NONE_OF_THESE if none_of_these else merge_into)
    fate = f"merged into {merge_into}" if merge_into else "removed"
    lines = [f"Classes {fate}: {len(class_names)}. {display.live_status(done.version)}", *done.notes]
    lines += [f"Their samples are labelled {NONE_OF_THESE}."] * none_of_these
    return Output(done, [*lines, *display.warnings(done.warnings)])


@command("classes")
@version_option
def classes(client: Client, name: str, version: int) -> Output:
    """List a classifier's classes, with their descriptions."""
    listed = client.list_classes(name, version=version)
    keys = ["id", "name", "seen", *["descriptions"] * any(entry.descriptions for entry in listed)]
    found = [{key: getattr(entry, key) for key in keys} for entry in listed]
    rows = [(entry.id, entry.name, entry.seen, display.excerpt(" | ".join(entry.descriptions))) for entry in listed]
    return Output(found, display.table(keys, (row[: len(keys)] for row in rows)))


def _outlook_lines(outlooks: Sequence[zslclient.ClassOutlook]) -> Iterator[str]:
    if len(outlooks) > _SHOWN_OUTLOOKS:
        hard = sum(outlook.hard for outlook in outlooks)
        yield f"Hard: {hard} of {len(outlooks)}. These are the {_SHOWN_OUTLOOKS} hardest; `zsl hardness` ranks all."
    if outlooks:
        yield from display.hardness(sorted(outlooks, key=lambda outlook: outlook.score)[:_SHOWN_OUTLOOKS])


def _taken_lines(found: zslclient.TakenRows | None) -> Iterator[str]:
    if found is None:
        return
    if not found.rows:
        yield "Rows taken from other classes: unknown, since there are no labelled rows to check."
        return
    total = sum(entry.taken for entry in found.shares)
    sources = f"{found.class_count} nearby class{'es' * (found.class_count > 1)}"
    yield f"Rows taken from other classes: {total:,} of the {found.rows:,} checked, in {sources}."
    if shown := found.shares[:_SHOWN_SHARES]:
        rows = [(entry.name, f"{entry.share:.0%}", f"{entry.taken} of {entry.rows}", entry.taken_by) for entry in shown]
        yield from display.table(("class", "loses", "rows", "to"), rows)
    if len(found.shares) > _SHOWN_SHARES:
        yield f"These are the largest of {len(found.shares)} losses; --json lists all."
