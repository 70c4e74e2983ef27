"""Commands that bring a whole data set in, and take one out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import zslclient
from zslclient.cli.common import Answer, command
from zslclient.cli.table_options import CLASS_ROLES, SAMPLE_ROLES, table_options
from zslclient.files.tables.layout import Layout


@command("import")
@click.argument("name")
@click.argument("path", type=Path, required=False)
@click.option("--classes", type=Path, metavar="FILE", help="A table of names, with attributes or descriptions.")
@click.option("--samples", "--labels", type=Path, metavar="FILE", help="A table, or a folder of images for each class.")
@click.option("--features", type=Path, metavar="FILE", help="A .npy, .npz or .mat file, whose labels are in --labels.")
@click.option("--encoder", "encoders", multiple=True, metavar="KIND[:MODEL]", help="text or image. Repeatable.")
@click.option("--split", type=click.Choice(["train", "test", "unlabeled"]), help="Of every row.  [default: train]")
@click.option("--hold-out", metavar="NAMES|FRACTION", help="Make these classes unseen, and their rows test rows.")
@click.option("--dry-run", is_flag=True, help="Say what the files hold, and store nothing.")
@table_options(*SAMPLE_ROLES, *CLASS_ROLES)
def import_(
    client: zslclient.Client,
    name: str,
    path: Path | None,
    classes: Path | None,
    samples: Path | None,
    features: Path | None,
    encoders: tuple[str, ...],
    split: str | None,
    hold_out: str | None,
    dry_run: bool,
    layout: Layout,
) -> Answer:
    """Import tables, text or images; or PATH, a pack (.npz) or an xlsa17 folder.

    The classifier is created if need be. Importing again adds samples, and replaces those with the same id.
    """
    from zslclient.embedding.encoders import Encoders, models_named
    from zslclient.terminal.progress import bar
    from zslclient.workflows.importing import holding_out, overlap, sending
    from zslclient.workflows.importing.assembling import Sources, assemble

    sources, raw = Sources(classes, samples, features, split, models_named(encoders), layout), list[str]()
    if path is not None and sources != Sources():
        raise click.UsageError(
            "PATH is a pack or an xlsa17 folder, which needs no other file or flag; for a table, use --samples"
        )
    if not (path or classes or samples or features):
        raise click.UsageError("there is nothing to import; give --samples and --classes, or a pack")
    if path is None:
        existing = sending.existing_classifier(client, name, dry_run)
        dataset, raw = assemble(sources, existing, client.list_classes(name) if existing else [])
    else:
        dataset = sending.read_dataset(path)
        existing = sending.existing_classifier(client, name, dry_run)
    if hold_out is not None:
        dataset = holding_out.hold_out(dataset, hold_out)
    sending.check_fit(client, existing, dataset)
    encoder = Encoders.parse(dataset.encoder)

    def features_of(rows: list[int]) -> Any:
        return encoder.features([raw[row] for row in rows]) if raw else dataset.features[rows]

    if existing and dataset.ids:
        dataset = overlap.reconciled(client, name, dataset, features_of)
    if dry_run:
        done = sending.summary(name, dataset)
        return Answer(done, [*_lines("Would import", done, dataset.encoder), "Nothing was stored."])
    if raw:
        with bar("encoding") as update:
            dataset = replace(dataset, features=encoder.features(raw, update))
    with bar("uploading") as update:
        done = sending.send(client, name, dataset, update)
    return Answer(done, _lines("Imported", done, dataset.encoder))


@command("pack")
@click.argument("name")
@click.argument("out", metavar="OUT.npz", type=Path)
def pack(client: zslclient.Client, name: str, out: Path) -> Answer:
    """Write the classes and labelled samples as a pack."""
    from zslclient.workflows.packing import write_pack

    rows = write_pack(client, name, out)
    return Answer({"path": str(out), "rows": rows}, [f"Wrote {rows} labelled rows to {out}."])


def _lines(deed: str, done: zslclient.ImportSummary, encoder: str) -> Iterator[str]:
    widths = f"{done.feature_width} features a row, {done.prototype_width} values a prototype"
    yield f"{deed} into {done.classifier}: {widths}."
    yield f"Classes: {done.seen_classes} seen, {done.unseen_classes} unseen."
    pool = f", {done.unlabeled_rows} unlabelled" if done.unlabeled_rows else ""
    yield f"Rows: {done.train_rows} train, {done.test_seen_rows} seen test, {done.test_unseen_rows} unseen test{pool}."
    if encoder:
        yield f"Encoder: {encoder}"
    yield from done.notes
