"""Commands on samples, and on their labels."""

from __future__ import annotations

from pathlib import Path

import click

import zslclient
from zslclient.cli.common import Answer, command, command_line, confirm_deleting, yes_option
from zslclient.cli.table_options import read_encoded, sheet_option, table_options
from zslclient.files.tables.layout import Layout
from zslclient.terminal import display

_ids_argument = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@command("upload")
@click.argument("name")
@click.argument("file", type=Path)
@click.option("--label", metavar="CLASS", help="The rows are examples of this class.")
@table_options("text", "image", "id")
def upload(client: zslclient.Client, name: str, file: Path, label: str | None, layout: Layout) -> Answer:
    """Store a file's rows, unlabelled or as examples of a class.

    A row's id ends with its number in the file, unless the file gives ids.
    """
    from zslclient.files.readers.rows import read_rows_with_ids
    from zslclient.files.readers.samples import is_array_file
    from zslclient.terminal.progress import bar
    from zslclient.workflows.importing.assembling import ids_of

    kept, notes = [], []
    if is_array_file(file):
        rows, ids = read_rows_with_ids(file)
    else:
        found, rows = read_encoded(client.get_classifier(name), file, layout)
        ids = ids_of(found)
        if label is None and any(found.labels):
            notes.append("The file's own labels were not used; `zsl import` takes them.")
    if label is None:
        # Uploading them again would take their labels away.
        labelled = {one.id for split in ("train", "test") for one in client.list_samples(name, split=split)}
        if kept := [own for own in ids if own in labelled]:
            rows, ids = rows[[own not in labelled for own in ids]], [own for own in ids if own not in labelled]
            notes.append(f"Already labelled, and left as they are: {len(kept)}.")
        if ids:
            with bar("uploading") as update:
                client.upload_samples(name, rows, ids=ids, on_progress=update)
        version, summary = client.get_classifier(name).live_version, f"Unlabelled rows stored: {len(ids)}."
    else:
        done = client.add_examples(name, label, rows, ids=ids)
        version, notes = done.version, done.notes
        summary = f"Examples of {label} stored: {len(ids)}. {display.standing(version)}"
    span = [f"Ids: {ids[0]}" + (f" to {ids[-1]}" if ids[1:] else "")] if ids else []
    return Answer({"ids": ids, "skipped": kept, "version": version, "notes": notes}, [summary, *span, *notes])


@command("samples")
@click.argument("name")
@click.option("--split", metavar="SPLIT", help="Only this split: train, test or unlabeled.")
@click.option("--label", metavar="CLASS", help="Only this class's samples.")
def samples(client: zslclient.Client, name: str, split: str | None, label: str | None) -> Answer:
    """List a classifier's samples."""
    found = client.list_samples(name, split=split, label=label)
    rows = [(one.id, one.split, f"{one.label} (removed)" if one.class_removed else one.label) for one in found]
    return Answer(found, display.table(("id", "split", "label"), rows))


@command("suggest")
@click.argument("name")
@click.option("--count", type=int, default=20, help="How many rows to name.")
@click.option("--pool", metavar="POOL", help="unlabeled (the default), or unlabeled-unseen.")
@click.option("--out", type=Path, metavar="FILE.csv", help="Also write a sheet to fill in, for `zsl label`.")
def suggest(client: zslclient.Client, name: str, count: int, pool: str | None, out: Path | None) -> Answer:
    """Name the unlabelled rows most worth labelling."""
    from zslclient.workflows.labelling import write_sheet

    found = client.suggest_samples(name, count, pool=pool)
    rows = [(one.id, f"{one.probability:.4f}", one.guess) for one in found.suggestions]
    lines = list(display.table(("id", "probability", f"guess (version {found.version})"), rows))
    if out is not None:
        write_sheet(out, found.suggestions)
        lines.append(f"Fill in the column `label` of {out}, then run: {command_line('label', name, out)}")
    return Answer(found, lines)


@command("label")
@click.argument("name")
@click.argument("file", type=Path)
@sheet_option
def label_(client: zslclient.Client, name: str, file: Path, sheet: str | None) -> Answer:
    """Label samples from a table, all or none.

    It needs the columns `id` and `label`. A row without a label is skipped.
    """
    from zslclient.files.readers.labels import read_labels
    from zslclient.workflows.labelling import send_labels

    rows, blank = read_labels(file, sheet)
    done = send_labels(client, name, file, rows)
    summary = f"Samples labelled: {len(rows)}." + (f" Left blank: {blank}." if blank else "")
    return Answer({"labels": {row.id: row.label for row in rows}, "blank": blank} | vars(done), _lines(summary, done))


@command("unlabel")
@click.argument("name")
@_ids_argument
def unlabel(client: zslclient.Client, name: str, ids: tuple[str, ...]) -> Answer:
    """Take the labels off samples."""
    done = client.unlabel_samples(name, ids)
    return Answer(done, _lines(f"Samples unlabelled: {len(ids)}.", done))


@command("delete-samples")
@click.argument("name")
@_ids_argument
@yes_option
def delete_samples(client: zslclient.Client, name: str, ids: tuple[str, ...], yes: bool) -> Answer:
    """Delete samples."""
    confirm_deleting(client, name, f"Delete {len(ids)} of {name}'s samples?", yes)
    done = client.delete_samples(name, ids)
    return Answer(done, _lines(f"Samples deleted: {len(ids)}.", done))


def _lines(summary: str, done: zslclient.SampleUpdate) -> list[str]:
    if not done.updated_classes:
        return [summary, "The next training takes this in."]
    return [summary, f"Version {done.version} is live, and has updated {display.some(done.updated_classes)}."]
