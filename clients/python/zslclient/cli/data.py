"""Commands on classifiers, classes and samples."""

from __future__ import annotations

import sys
from pathlib import Path

import click

import zslclient
from zslclient.cli import display
from zslclient.cli.common import Answer, command, version_option


@command("import")
@click.argument("name")
@click.argument("path", type=Path)
def import_(client: zslclient.Client, name: str, path: Path) -> Answer:
    """Import a pack (.npz) or an xlsa17 folder."""
    from zslclient.cli.progress import bar

    with bar("uploading") as update:
        done = zslclient.import_dataset(client, name, path, on_progress=update)
    lines = [
        f"Imported into {name}: {done.feature_width} features a row, {done.prototype_width} values a prototype.",
        f"Classes: {done.seen_classes} seen, {done.unseen_classes} unseen.",
        f"Rows: {done.train_rows} train, {done.test_seen_rows} seen test, {done.test_unseen_rows} unseen test.",
    ]
    return Answer(done, [*lines, *done.notes])


@command("register")
@click.argument("name")
@click.argument("file", type=Path)
def register(client: zslclient.Client, name: str, file: Path) -> Answer:
    """Add the classes in a .json or .npz file.

    They can be predicted at once. A class that is already there with the same prototype is skipped.
    """
    from zslclient.importing import new_classes
    from zslclient.readers.classes import read_classes

    given = read_classes(file)
    new = new_classes(client, name, given)
    version = client.register_classes(name, new).version if new else client.get_classifier(name).live_version
    skipped = [class_name for class_name in given if class_name not in new]
    standing = f"Version {version} is live." if version else "Nothing is trained yet."
    line = f"Classes registered: {len(new)}. {f'Already there: {len(skipped)}. ' if skipped else ''}{standing}"
    return Answer({"registered": list(new), "skipped": skipped, "version": version}, [line])


@command("list")
def list_(client: zslclient.Client) -> Answer:
    """List the classifiers."""
    found = client.list_classifiers()
    rows = [
        (one.name, one.class_count, one.train_count, one.test_count, one.unlabeled_count, one.live_version or None)
        for one in found
    ]
    return Answer(found, display.table(("name", "classes", "train", "test", "unlabeled", "live version"), rows))


@command("classes")
@click.argument("name")
@version_option
def classes(client: zslclient.Client, name: str, version: int) -> Answer:
    """List a classifier's classes."""
    found = [{"id": one.id, "name": one.name, "seen": one.seen} for one in client.list_classes(name, version=version)]
    return Answer(found, display.table(("id", "name", "seen"), (list(one.values()) for one in found)))


@command("delete")
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def delete(client: zslclient.Client, name: str, yes: bool) -> Answer:
    """Delete a classifier, with all that it holds."""
    if not yes:
        client.get_classifier(name)
        if not sys.stdin.isatty():
            raise click.ClickException("deleting cannot be undone; add --yes to go ahead")
        if not click.confirm(f"Delete {name} with its samples and versions?", err=True):
            raise click.ClickException("nothing was deleted")
    client.delete_classifier(name)
    return Answer({"deleted": name}, [f"Deleted {name}."])
