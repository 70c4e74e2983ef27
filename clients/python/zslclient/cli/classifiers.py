"""Commands on whole classifiers."""

from __future__ import annotations

from pathlib import Path

import click

import zslclient
from zslclient.cli import display
from zslclient.cli.common import Answer, command, confirm_deleting, yes_option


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


@command("list")
def list_(client: zslclient.Client) -> Answer:
    """List the classifiers."""
    found = client.list_classifiers()
    rows = [
        (one.name, one.class_count, one.train_count, one.test_count, one.unlabeled_count, one.live_version or None)
        for one in found
    ]
    return Answer(found, display.table(("name", "classes", "train", "test", "unlabeled", "live version"), rows))


@command("delete")
@click.argument("name")
@yes_option
def delete(client: zslclient.Client, name: str, yes: bool) -> Answer:
    """Delete a classifier, with all that it holds."""
    confirm_deleting(client, name, f"Delete {name} with its samples and versions?", yes)
    client.delete_classifier(name)
    return Answer({"deleted": name}, [f"Deleted {name}."])
