"""Commands on classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

import zslclient
from zslclient.cli.common import Answer, command, version_option
from zslclient.cli.table_options import CLASS_ROLES, table_options
from zslclient.files.tables.layout import Layout
from zslclient.terminal import display

_SHOWN_OUTLOOKS = 10
_SHOWN_DUPLICATES = 5


@command("register")
@click.argument("name")
@click.argument("file", type=Path, required=False)
@click.option("--name", "class_name", metavar="CLASS", help="One class, in place of a file. It needs a text encoder.")
@click.option("--description", help="What that class is.  [default: its name]")
@click.option("--replace", is_flag=True, help="Give classes that are already there these prototypes.")
@table_options(*CLASS_ROLES)
def register(
    client: zslclient.Client,
    name: str,
    file: Path | None,
    class_name: str | None,
    description: str | None,
    replace: bool,
    layout: Layout,
) -> Answer:
    """Add one class, or those in a table or a .json, .npz or .mat file.

    They can be predicted at once. A class that is already there with the same prototype is skipped.
    """
    from zslclient.embedding.encoders import Encoders
    from zslclient.files.readers.class_tables import ClassFile, read_class_file
    from zslclient.workflows.importing.sending import new_and_changed, refuse_changed

    if (file is None) == (class_name is None) or (file and description):
        raise click.UsageError("give either FILE, or --name with its --description")
    classifier = client.get_classifier(name)
    encoders, found = Encoders.of(classifier), ClassFile([(class_name or "").strip()], [(description or "").strip()])
    if file is not None:
        found = read_class_file(file, layout, classifier.attribute_names, bool(encoders.descriptions))
    prototypes = encoders.prototypes(found.names, found.content) if isinstance(found.content, list) else found.content
    given = dict(zip(found.names, prototypes, strict=True))
    new, changed = new_and_changed(client, name, given, isinstance(found.content, list))
    if not replace:
        refuse_changed(name, changed)
    creates = dict.fromkeys(new, True) | dict.fromkeys(changed, False)
    if creates:
        changes = [zslclient.ClassChange(own, create=create, prototype=given[own]) for own, create in creates.items()]
        done = client.change_classes(name, changes)
    else:
        done = zslclient.ClassUpdate(version=client.get_classifier(name).live_version, outlooks=[], notes=[])
    skipped = [own for own in given if own not in creates]
    counts = [f"{title}: {len(own)}." for title, own in (("Replaced", changed), ("Already there", skipped)) if own]
    summary = " ".join([f"Classes registered: {len(new)}.", *counts, display.standing(done.version)])
    return Answer(
        {"registered": new, "replaced": changed, "skipped": skipped} | vars(done),
        [summary, *found.notes, *_outlook_lines(done.outlooks), *_duplicate_warnings(done.outlooks), *done.notes],
    )


@command("rename")
@click.argument("name")
@click.argument("class_name", metavar="CLASS")
@click.argument("new_name")
def rename(client: zslclient.Client, name: str, class_name: str, new_name: str) -> Answer:
    """Rename a class."""
    done = client.rename_class(name, class_name, new_name)
    return Answer(done, [f"Renamed {class_name} to {new_name}. {display.standing(done.version)}", *done.notes])


@command("remove")
@click.argument("name")
@click.argument("class_names", metavar="CLASS...", nargs=-1, required=True)
@click.option("--merge-into", metavar="CLASS", help="Give their samples to this class.")
def remove(client: zslclient.Client, name: str, class_names: tuple[str, ...], merge_into: str | None) -> Answer:
    """Remove classes, or merge them into another.

    Unless they are merged, their samples stay, out of training, and a rollback brings both back.
    """
    done = client.remove_classes(name, class_names, merge_into=merge_into)
    fate = f"merged into {merge_into}" if merge_into else "removed"
    return Answer(done, [f"Classes {fate}: {len(class_names)}. {display.standing(done.version)}", *done.notes])


@command("classes")
@click.argument("name")
@version_option
def classes(client: zslclient.Client, name: str, version: int) -> Answer:
    """List a classifier's classes."""
    found = [{"id": one.id, "name": one.name, "seen": one.seen} for one in client.list_classes(name, version=version)]
    return Answer(found, display.table(("id", "name", "seen"), (list(one.values()) for one in found)))


def _outlook_lines(outlooks: Sequence[zslclient.ClassOutlook]) -> Iterator[str]:
    if len(outlooks) > _SHOWN_OUTLOOKS:
        hard = sum(outlook.hard for outlook in outlooks)
        yield f"Hard: {hard} of {len(outlooks)}. These are the {_SHOWN_OUTLOOKS} hardest; `zsl hardness` ranks all."
    if outlooks:
        yield from display.hardness(sorted(outlooks, key=lambda outlook: outlook.score)[:_SHOWN_OUTLOOKS])


def _duplicate_warnings(outlooks: Sequence[zslclient.ClassOutlook]) -> Iterator[str]:
    pairs = list(dict.fromkeys(tuple(sorted((one.name, one.duplicate_of))) for one in outlooks if one.duplicate_of))
    for first, second in pairs[:_SHOWN_DUPLICATES]:
        yield f"Warning: {first!r} and {second!r} have the same prototype; change one, or give them examples."
    if len(pairs) > _SHOWN_DUPLICATES:
        yield f"Warning: {len(pairs)} such pairs in all."
