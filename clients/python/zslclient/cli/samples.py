"""Commands on samples, and on their labels."""

from pathlib import Path

import click

import zslclient
from zslclient.cli.common import Client, Output, command, confirm_deleting, yes_option
from zslclient.cli.table_options import sheet_option, table_options
from zslclient.files.tables.layout import Layout
from zslclient.terminal import display
from zslclient.terminal.progress import bar

_ids_argument = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@command("upload")
@click.argument("file", type=Path)
@click.option("--label", metavar="CLASS", help="Store the rows as examples of this class.")
@table_options("text", "image", "id")
def upload(client: Client, name: str, file: Path, label: str | None, layout: Layout) -> Output:
    """Store a file's rows, unlabelled or as examples of a class.

    A row's id ends with its number in the file, unless the file gives ids.
    """
    from zslclient.workflows.sample_files import upload_file

    done = upload_file(client, name, file, label, layout, bar)
    ids, summary = done.ids, f"Unlabelled rows stored: {len(done.ids)}."
    if label is not None:
        summary = f"Examples of {label} stored: {len(ids)}. {display.live_status(done.version)}"
    span = [f"Ids: {ids[0]}" + (f" to {ids[-1]}" if ids[1:] else "")] if ids else []
    return Output(done._asdict(), [summary, *span, *done.notes])


@command("samples")
@click.option("--split", metavar="SPLIT", help="List only this split: train, test or unlabeled.")
@click.option("--label", metavar="CLASS", help="List only this class's samples.")
@click.option("--corrections", is_flag=True, help="List only the samples that are corrections.")
def samples(client: Client, name: str, split: str | None, label: str | None, corrections: bool) -> Output:
    """List a classifier's samples, with the start of each text. --json gives it whole."""
    from zslclient.embedding.encoders import Encoders

    classifier = client.get_classifier(name)
    with_texts = Encoders.of(classifier).sample_kind == "text" and not classifier.discard_content
    listed = client.list_samples(name, split=split, label=label, with_content=with_texts)
    listed = [sample for sample in listed if sample.is_correction or not corrections]
    keys = ["id", "split", "label", "class_removed", *["text"] * with_texts]
    rows = [(sample.id, sample.split, _shown_label(sample), display.excerpt(sample.text)) for sample in listed]
    found = [{key: getattr(sample, key) for key in keys} for sample in listed]
    return Output(found, display.table(("id", "split", "label", "text" if with_texts else ""), rows))


@command("label")
@click.argument("file", type=Path)
@sheet_option
def label_(client: Client, name: str, file: Path, sheet: str | None) -> Output:
    """Label samples, all or none, from a table with the columns `id` and `label`. A blank label is skipped."""
    from zslclient.workflows.labelling import apply_labels

    labels, blank, done = apply_labels(client, name, file, sheet)
    summary = f"Samples labelled: {len(labels)}." + (f" Left blank: {blank}." if blank else "")
    lines = _lines(summary, done)
    if done.version:
        lines.insert(1, "Test samples aside, they and their near copies get these labels from now on.")
    return Output({"labels": labels, "blank": blank} | vars(done), lines)


@command("unlabel")
@_ids_argument
def unlabel(client: Client, name: str, ids: tuple[str, ...]) -> Output:
    """Take the labels off samples."""
    done = client.unlabel_samples(name, ids)
    return Output(done, _lines(f"Samples unlabelled: {len(ids)}.", done))


@command("delete-samples")
@_ids_argument
@yes_option
def delete_samples(client: Client, name: str, ids: tuple[str, ...], yes: bool) -> Output:
    """Delete samples by their ids."""
    confirm_deleting(client, name, f"Delete {len(ids)} of {name}'s samples?", yes)
    done = client.delete_samples(name, ids)
    return Output(done, _lines(f"Samples deleted: {len(ids)}.", done))


def _shown_label(sample: zslclient.Sample) -> str:
    return sample.label + " (removed)" * (sample.class_removed and not sample.none_of_these)


def _lines(summary: str, done: zslclient.SampleUpdate) -> list[str]:
    effect = "The next training takes this in."
    if done.updated_classes:
        effect = f"Version {done.version} is live, and has updated {display.abridged(done.updated_classes)}."
    return [summary, effect, *display.warnings(done.warnings)]
