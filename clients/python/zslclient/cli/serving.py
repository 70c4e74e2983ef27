"""Commands that use a trained version."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import zslclient
from zslclient.cli.common import Answer, command, or_zero, parse_number, version_option, wants_json
from zslclient.cli.table_options import encoded, read_encoded, table_options
from zslclient.files.tables.layout import Layout

_FORMS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet", ".txt": "table"}


def _parse_scope(_context: click.Context, _option: click.Parameter, text: str) -> str | list[str]:
    if text in ("all", "unseen"):
        return text
    from zslclient.files.names import listed_names

    return listed_names(text)


_scope_option = click.option(
    "--scope",
    default="all",
    callback=_parse_scope,
    metavar="SCOPE",
    help="""The classes to pick among: all, unseen, or names as in 'owl,"duck, wood",heron'.""",
)
_bias_option = click.option(
    "--unseen-bias", type=float, default=0.0, metavar="X", help="Above 0 favours unseen classes; below 0, seen ones."
)
_rejection_option = click.option(
    "--false-reject-rate",
    type=float,
    default=0.0,
    show_default=False,
    metavar="RATE",
    help='Allow the answer "none of these", wrongly for about this share of rows: 0.001 to 0.5.',
)


def _answering_options(function: Callable[..., Answer]) -> Callable[..., Answer]:
    return _scope_option(version_option(_bias_option(_rejection_option(function))))


@command("classify")
@click.argument("name")
@click.argument("file", type=Path, required=False)
@click.option("--text", "texts", multiple=True, help="A text to classify, in place of a file. Repeatable.")
@_answering_options
@click.option(
    "--min-version", type=parse_number, callback=or_zero, metavar="N", help="Answer with this version or a later one."
)
@click.option("--top-k", type=int, default=1, help="How many classes to give for each row.")
@click.option("--out", type=Path, metavar="FILE", help="Write the results there: .csv, .jsonl or .parquet.")
@click.option("--format", "form", type=click.Choice(["table", "csv", "jsonl", "parquet"]), help="[default: by --out]")
@table_options("text", "image", "id")
def classify(
    client: zslclient.Client,
    name: str,
    file: Path | None,
    texts: tuple[str, ...],
    top_k: int,
    out: Path | None,
    form: str | None,
    layout: Layout,
    **answering: Any,
) -> Answer:
    """Classify a text; or the rows of a table or array, an image, or a folder of images."""
    from zslclient.files.atomic import whole_file
    from zslclient.files.writers.results import write_results
    from zslclient.terminal.progress import bar

    form = _chosen_form(form, out, file)
    rows, ids = _rows_and_ids(client, name, file, texts, layout)
    try:
        with bar("classifying") as update:
            result = client.classify(name, rows, top_k, on_progress=update, **answering)
    except zslclient.ZslError as error:
        # Only after a refusal: asking for the width needs the database, which classifying does not.
        refused = error.code.name == "INVALID_ARGUMENT"
        if refused and rows.shape[1] != len(rows) == client.get_classifier(name).feature_width:
            raise click.ClickException(
                f"{file}: features has shape {rows.shape}, but {name!r} takes rows of {len(rows)}; transpose it"
            ) from None
        raise
    rejecting = bool(answering["false_reject_rate"])
    if out is not None:
        with whole_file(out) as target:
            if form == "table":
                target.writelines(f"{line}\n".encode() for line in _ranked_lines(result, ids))
            else:
                target.write(codecs.BOM_UTF8 if form == "csv" else b"")  # or Excel would misread other scripts
                write_results(target, form, result, ids, rejecting)
        facts = {"path": str(out), "rows": len(rows), "version": result.version}
        return Answer(facts, [f"Wrote {len(rows)} rows, as version {result.version} classifies them, to {out}."])
    if form != "table":
        write_results(sys.stdout.buffer, form, result, ids, rejecting)
        sys.stdout.buffer.flush()
        return Answer(None, [])
    return Answer(vars(result) | ({"ids": ids} if ids else {}), _ranked_lines(result, ids))


@command("export")
@click.argument("name")
@click.argument("out", metavar="OUT.onnx", type=Path)
@_answering_options
def export(client: zslclient.Client, name: str, out: Path, **answering: Any) -> Answer:
    """Write a version as one ONNX file."""
    from zslclient.terminal.progress import bar

    with bar("downloading") as update:
        version = client.export_onnx(name, out, on_progress=update, **answering)
    return Answer({"path": str(out), "version": version}, [f"Wrote version {version} to {out}."])


def _chosen_form(form: str | None, out: Path | None, file: Path | None) -> str:
    if out is not None:
        if file is not None and out.exists() and file.exists() and out.samefile(file):
            raise click.UsageError("--out is the file that is being classified; give another")
        if form is None and out.suffix.lower() not in _FORMS:
            raise click.UsageError(f"--out ends with none of {', '.join(_FORMS)}; rename it, or add --format")
        return form or _FORMS[out.suffix.lower()]
    if form is not None and wants_json():
        raise click.UsageError("both --format and --json are set; keep one of them")
    if form == "parquet" and sys.stdout.isatty():
        raise click.UsageError("Parquet is not for a terminal; add --out")
    return form or "table"


def _rows_and_ids(
    client: zslclient.Client, name: str, file: Path | None, texts: tuple[str, ...], layout: Layout
) -> tuple[Any, list[str]]:
    from zslclient.embedding.encoders import Encoders
    from zslclient.files.readers.rows import read_rows_and_ids
    from zslclient.files.readers.samples import is_array_file

    if (file is None) == (not texts):
        raise click.UsageError("give either FILE or --text")
    if file is not None and is_array_file(file):
        return read_rows_and_ids(file, to_store=False)
    classifier = client.get_classifier(name)
    if file is not None:
        samples, rows = read_encoded(classifier, file, layout)
        return rows, samples.ids
    if not Encoders.of(classifier).text:
        raise click.ClickException(f"{name!r} has no encoder for text; give a file, or import with --encoder text")
    if not all(map(str.strip, texts)):
        raise click.ClickException("--text is empty; give some words")
    return encoded(classifier, list(texts)), []


def _ranked_lines(result: zslclient.Classification, ids: Sequence[str]) -> Iterator[str]:
    """The name comes last, so that columns line up without a pass over every label."""
    width = max(len(str(len(result.labels))), len("row"), *map(len, ids))
    yield f"{'id' if ids else 'row':<{width}}  probability  class (version {result.version})"
    for index, (labels, probabilities) in enumerate(zip(result.labels, result.probabilities, strict=True)):
        row = ids[index] if ids else index
        if result.rejected[index]:
            yield f"{row:<{width}}  {'-':<11}  none of these"
            continue
        for label, probability in zip(labels, probabilities, strict=True):
            yield f"{row:<{width}}  {probability:<11.4f}  {label}"
