"""The SDK's two functions that import, and the steps that every import takes."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import grpc
import numpy as np

from zslclient.arguments import FilePath, OnProgress, OnStage, texts, whole_number
from zslclient.calls.checking import checked
from zslclient.client import Client
from zslclient.embedding import preparing
from zslclient.embedding.encoders import models_named
from zslclient.errors import ZslError
from zslclient.files.readers.packs import read_pack
from zslclient.files.readers.xlsa17 import read_xlsa17
from zslclient.files.tables.layout import USUAL_HEADINGS, Layout, is_delimiter
from zslclient.results import Classifier, ImportSummary
from zslclient.transport import to_wire
from zslclient.workflows.importing import holding_out, naming, overlap, sending, summaries
from zslclient.workflows.importing.assembling import Sources, assemble
from zslclient.workflows.importing.draft import Draft
from zslclient.workflows.importing.holding_out import HoldOut
from zslclient.workflows.known_names import KnownNames
from zslclient.workflows.registering import existing_classifier


@checked
def import_dataset(
    client: Client,
    name: str,
    path: FilePath,
    *,
    new_classes: bool = False,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
) -> ImportSummary:
    """Import a pack (.npz) or an xlsa17 folder, which holds a whole data set, as `zsl import NAME PATH` does.

    The classifier is created if need be. The data is checked whole first, and importing it twice adds nothing.
    `new_classes` and `dry_run` are as in `import_files`.
    """
    return run_import(client, name, Path(path), _counting_uploads(on_progress), None, dry_run, new_classes)[0]


@checked
def import_files(
    client: Client,
    name: str,
    *,
    samples: FilePath | None = None,
    labels: FilePath | None = None,
    classes: FilePath | None = None,
    encoder: str | Iterable[str] = (),
    split: str | None = None,
    hold_out: float | Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    ignore_columns: Iterable[str] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    discard_content: bool = False,
    new_classes: bool = False,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
) -> ImportSummary:
    """Import tables, text or images into a classifier, as `zsl import` does.

    `samples` is a table, a folder with a folder of images for each class, or an array of features whose labels are in
    the file `labels`. `classes` is a table or a class file; without it, a text encoder describes each class by its
    label. `encoder` is "text", "image" or "image-text", perhaps followed by ":MODEL", or a list with one each of the
    first two. `split` puts every row in "train", "test" or "unlabeled". `hold_out` makes classes unseen and their rows
    test rows; it is a list of names, or a share of the classes such as 0.25. With `discard_content`, a new classifier
    keeps texts, images and descriptions only as vectors.

    `columns` maps a role ("label", "text", "image", "id", "split", "name" or "description") to the heading of its
    column, and `ignore_columns` lists headings to leave out. `delimiter`, `decimal`, `header_row` (from 1) and `sheet`
    are worked out from the file unless they are given. `on_progress(done, total)` counts uploaded rows.

    The classifier is created if need be. The files are checked whole first, and rows and classes are stored all or
    none. A row replaces the sample with its id, so importing the same files twice adds nothing. If the guards are on, a
    former name means its class, and an unknown label is refused unless `new_classes` is set. With `dry_run`, the result
    says what would change, and nothing does.

    An error may advise one of the command's flags. `--label-column` and the like stand for `columns`, `--ignore-column`
    for `ignore_columns`, `--features` for `samples`, and any other for the keyword of the same name.
    """
    if samples is None and (classes is None or labels is not None):
        raise ZslError("there is nothing to import; give samples, classes or both, and labels only beside samples")
    if split is not None:
        to_wire.split(split)
    held = hold_out if isinstance(hold_out, int | float | np.number) else texts(hold_out, "hold_out") or None
    layout = Layout(dict(columns or {}), texts(ignore_columns, "ignore_columns"), delimiter, decimal, header_row, sheet)
    _check_layout(layout)
    models = models_named([encoder] if isinstance(encoder, str) else texts(encoder, "encoder"))
    paths = (classes, samples, None) if labels is None else (classes, labels, samples)
    classes, samples, features = (None if path is None else Path(path) for path in paths)
    sources = Sources(classes, samples, features, split, models, layout, bool(discard_content))
    return run_import(client, name, sources, _counting_uploads(on_progress), held, dry_run, new_classes)[0]


def run_import(
    client: Client,
    name: str,
    source: Path | Sources,
    on_stage: OnStage,
    hold_out: HoldOut | None,
    dry_run: bool,
    new_classes: bool,
) -> tuple[ImportSummary, str]:
    """Import a pack, an xlsa17 folder or separate files. Return the summary, and the name of the encoder."""
    if isinstance(source, Path):
        draft = Draft(**vars(read_xlsa17(source) if source.is_dir() else read_pack(source)))
    existing, notes = _existing(client, name, dry_run)
    known = KnownNames.of(client, existing)
    if isinstance(source, Path):
        draft = naming.with_current_names(draft, known, new_classes)
    else:
        if existing:
            source = replace(source, models=preparing.as_recorded(client, existing, source.models, on_stage, dry_run))
        draft = assemble(source, existing, known, new_classes)
    if hold_out is not None:
        draft = holding_out.hold_out(draft, hold_out)
    sending.check_fit(client, existing, draft)
    present, replacing = set(known.names), overlap.Overlap()
    added = {label: given for label, given in draft.definitions.items() if label not in present}
    if existing:
        draft, replacing = overlap.reconciled(client, existing, draft)
        from_labels = isinstance(source, Sources) and source.classes is None
        notes += naming.notes_on(list(added), known, from_labels, new_classes)
    draft = replace(draft, notes=[*draft.notes, *notes])
    if dry_run:
        done, encoder = summaries.of_dry_run(name, draft, existing), str(draft.encoders)
    else:
        classifier, sent, warnings = sending.send(client, name, existing, draft, added, on_stage)
        done = summaries.of_import(classifier, draft, sent, warnings)
        encoder = classifier.encoder if draft.encoders.models else ""
    return summaries.with_changes(done, draft, replacing, list(added), known.resolved), encoder


def _existing(client: Client, name: str, dry_run: bool) -> tuple[Classifier | None, list[str]]:
    try:
        return existing_classifier(client, name), []
    except ZslError as error:
        if not (dry_run and error.code == grpc.StatusCode.UNAVAILABLE):
            raise
        return None, ["No server answered, so the files were read as for a new classifier."]


def _counting_uploads(on_progress: OnProgress | None) -> OnStage:
    return lambda stage: nullcontext(on_progress if stage == "uploading" else None)


def _check_layout(layout: Layout) -> None:
    if unknown := layout.columns.keys() - USUAL_HEADINGS.keys():
        raise ZslError(f"columns has the key {unknown.pop()!r}; use {', '.join(USUAL_HEADINGS)}")
    if layout.delimiter is not None and not is_delimiter(layout.delimiter):
        raise ZslError(f"delimiter is {layout.delimiter!r}; give one character, other than a quote or a line break")
    if layout.decimal not in (None, ".", ","):
        raise ZslError(f"decimal is {layout.decimal!r}; give '.' or ','")
    if layout.header_row is not None:
        whole_number(layout.header_row, "header_row", 1)
