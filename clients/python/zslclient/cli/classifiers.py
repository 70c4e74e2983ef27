"""Commands on whole classifiers."""

from __future__ import annotations

import click

import zslclient
from zslclient.cli.common import Answer, command, confirm_deleting, yes_option
from zslclient.terminal import display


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
