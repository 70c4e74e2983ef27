"""Commands on whole classifiers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import zslclient
from zslclient.cli.common import Client, Output, command, command_line, confirm_deleting, yes_option
from zslclient.cli.table_options import CLASS_ROLES, SAMPLE_ROLES, table_options
from zslclient.files.tables.layout import Layout
from zslclient.terminal import accuracy, display
from zslclient.terminal.progress import bar

_discard_option = click.option(
    "--discard-content", is_flag=True, help="Have a new classifier keep texts, images and descriptions only as vectors."
)


@command("create")
@click.option(
    "--classes", type=Path, required=True, metavar="FILE", help="Read names, one a line, or a table with descriptions."
)
@click.option(
    "--encoder", default="text", metavar="KIND[:MODEL]", help="Use text to classify texts, or image-text for images."
)
@_discard_option
@table_options(*CLASS_ROLES)
def create(client: Client, name: str, classes: Path, encoder: str, discard_content: bool, layout: Layout) -> Output:
    """Make a live classifier from the names of its classes.

    It needs no samples. MODEL is a name on the Hugging Face hub, or a folder. If the command fails, it leaves nothing.
    """
    from zslclient.workflows.creating import run_creation

    done, notes = run_creation(client, name, classes, encoder, discard_content, layout, bar)
    recorded, names = client.get_classifier(name).encoder, list(done.ids)
    example = ["--text", "YOUR TEXT"] if recorded.startswith("text:") else []
    lines = [
        f"Created {name}. {display.live_status(done.version)}",
        f"Classes ({len(names)}): {display.abridged(names)}",
        f"Encoder: {recorded}",
        *notes,
        *display.warnings(done.warnings),
        *display.duplicate_warnings(done.outlooks),
        accuracy.UNKNOWN,
        f"To classify, run: {command_line('classify', name, *([] if example else ['PHOTO.jpg']), options=example)}",
    ]
    facts = {"classifier": name, "encoder": recorded, "version": done.version, "classes": names}
    return Output(facts | {"notes": notes, "warnings": done.warnings}, lines)


@command("import")
@click.argument("path", type=Path, required=False)
@click.option("--classes", type=Path, metavar="FILE", help="Read classes, with attributes or descriptions, from here.")
@click.option("--samples", "--labels", type=Path, metavar="FILE", help="Read samples from this table or image folder.")
@click.option("--features", type=Path, metavar="FILE", help="Read features from this array, and labels from --labels.")
@click.option(
    "--encoder", "encoders", multiple=True, metavar="KIND[:MODEL]", help="Use text, image, one of each, or image-text."
)
@click.option(
    "--split", type=click.Choice(["train", "test", "unlabeled"]), help="Put every row in this split.  [default: train]"
)
@click.option("--hold-out", metavar="NAMES|FRACTION", help="Make these classes unseen, and their rows test rows.")
@click.option("--new-classes", is_flag=True, help="Add unknown labels as classes, which the guards would refuse.")
@click.option(
    "--dry-run", is_flag=True, help="Say what would change, and store nothing. This works with no server too."
)
@_discard_option
@table_options(*SAMPLE_ROLES, *CLASS_ROLES)
def import_(
    client: Client, name: str, path: Path | None, hold_out: str | None, dry_run: bool, new_classes: bool, **files: Any
) -> Output:
    """Import tables, text or images into a classifier.

    Give them as --samples and --classes, or give PATH, which is a pack (.npz) or an xlsa17 folder. The classifier is
    created if need be. Importing again adds samples, and replaces those with the same id. It stores all or nothing,
    and `zsl undo` takes it back.
    """
    from zslclient.embedding.encoders import models_named
    from zslclient.workflows.importing.assembling import Sources
    from zslclient.workflows.importing.pipeline import run_import

    sources = Sources(models=models_named(files.pop("encoders")), **files)
    if path is not None and sources != Sources():
        raise click.UsageError(
            "PATH is a pack or an xlsa17 folder, which needs no other file or flag; for a table, use --samples"
        )
    if not (path or sources.classes or sources.samples or sources.features):
        raise click.UsageError("there is nothing to import; give --samples and --classes, or a pack")
    done, encoder = run_import(client, name, path or sources, bar, hold_out, dry_run, new_classes)
    if dry_run:
        return Output(done, [*_import_lines("Would import", done, encoder), "Nothing was stored."])
    return Output(done, _import_lines("Imported", done, encoder))


@command("list", on_classifier=False)
def list_(client: Client) -> Output:
    """List the classifiers, with their sizes and live versions."""
    found, rows = client.list_classifiers(), []
    for entry in found:
        counts = entry.class_count, entry.train_count, entry.test_count, entry.unlabeled_count
        rows.append((entry.name, *counts, entry.live_version or None))
    return Output(found, display.table(("name", "classes", "train", "test", "unlabeled", "live version"), rows))


@command("configure")
@click.option(
    "--guards/--no-guards",
    "guarded",
    default=None,
    help="Resolve former names, refuse unknown labels and hold back a worse model, or do not.",
)
@click.option(
    "--sample-traffic",
    "traffic_sample_size",
    type=int,
    metavar="ROWS",
    help="Keep up to this many rows of live traffic as unlabelled samples. 0 stops that.",
)
def configure(client: Client, name: str, **settings: Any) -> Output:
    """Change a classifier's settings, and show them."""
    done = client.update_classifier(name, **settings)
    sample = f"up to {done.traffic_sample_size} rows" if done.traffic_sample_size else "off"
    lines = [f"Guards: {'on' if done.guarded else 'off'}.", f"Sample of live traffic: {sample}."]
    return Output({key: getattr(done, key) for key in settings}, lines)


@command("delete")
@yes_option
def delete(client: Client, name: str, yes: bool) -> Output:
    """Delete a classifier, with its samples and versions."""
    confirm_deleting(client, name, f"Delete {name} with its samples and versions?", yes)
    client.delete_classifier(name)
    return Output({"deleted": name}, [f"Deleted {name}."])


@command("pack")
@click.argument("out", metavar="OUT.npz", type=Path)
def pack(client: Client, name: str, out: Path) -> Output:
    """Write the classes and labelled samples as a pack."""
    from zslclient.workflows.packing import write_pack

    rows = write_pack(client, name, out)
    return Output({"path": str(out), "rows": rows}, [f"Wrote {rows} labelled rows to {out}."])


def _import_lines(verb: str, done: zslclient.ImportSummary, encoder: str) -> Iterator[str]:
    widths = f"{done.feature_width} features a row, {done.prototype_width} values a prototype"
    yield f"{verb} into {done.classifier}" + (f": {widths}." if done.feature_width and done.prototype_width else ".")
    yield f"Classes: {done.seen_classes} seen, {done.unseen_classes} unseen."
    pool = f", {done.unlabeled_rows} unlabelled" if done.unlabeled_rows else ""
    pool += f", {done.none_of_these_rows} none of these" if done.none_of_these_rows else ""
    yield f"Rows: {done.train_rows} train, {done.test_seen_rows} seen test, {done.test_unseen_rows} unseen test{pool}."
    if done.replaced_rows:
        yield f"Rows that are new: {done.added_rows}."
    if encoder:
        yield f"Encoder: {encoder}"
    yield from done.notes
