"""Commands that use a trained version."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import zslclient
from zslapi.fields import reworded
from zslclient.cli.common import Client, Output, command, or_zero, parse_number, version_option, wants_json
from zslclient.cli.table_options import table_options
from zslclient.terminal import display
from zslclient.terminal.progress import bar

_FORMS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet", ".txt": "table"}


def _parse_scope(_context: click.Context, _option: click.Parameter, text: str) -> str | list[str]:
    if text in ("all", "unseen"):
        return text
    from zslclient.files.names import listed_names

    return listed_names(text)


def _parse_labels(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    if not values:
        return None
    from zslclient.files.names import listed_names

    return [label for value in values for label in listed_names(value)]


_scope_option = click.option(
    "--scope",
    default="all",
    callback=_parse_scope,
    metavar="SCOPE",
    help="""Pick among all, unseen, or names as in 'owl,"duck, wood",heron'.""",
)
_bias_option = click.option(
    "--unseen-bias", type=float, default=0.0, metavar="X", help="Add X to unseen classes' log-odds, to favour them."
)
_rejection_option = click.option(
    "--false-reject-rate",
    type=float,
    default=0.0,
    show_default=False,
    metavar="RATE",
    help='Allow the answer "none of these", wrongly for about this share of rows: 0.001 to 0.5.',
)


def _scoring_options(function: Callable[..., Output]) -> Callable[..., Output]:
    return _scope_option(version_option(_bias_option(_rejection_option(function))))


@command("classify")
@click.argument("file", type=Path, required=False)
@click.option("--text", "texts", multiple=True, help="Classify this text in place of a file. It may be repeated.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    callback=_parse_labels,
    metavar="LABELS",
    help="Pick among these labels, which need not be classes. Repeat it, or give a list as for --scope.",
)
@_scoring_options
@click.option(
    "--min-version", type=parse_number, callback=or_zero, metavar="N", help="Answer with this version or a later one."
)
@click.option("--min-probability", type=float, metavar="P", help="Reject less sure rows, in place of `zsl route`.")
@click.option("--top-k", type=int, default=1, help="Give this many classes for each row.")
@click.option("--out", type=Path, metavar="FILE", help="Write the results here, in the format that the suffix names.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "jsonl", "parquet"]),
    help="Use this format, whatever the suffix of --out is.",
)
@table_options("text", "image", "id")
def classify(client: Client, name: str, file: Path | None, out: Path | None, **options: Any) -> Output:
    """Classify texts, or FILE, which is a table, an array, an image or a folder of images."""
    from zslclient.cli.wording import wordings_of
    from zslclient.files.writers.results import ranked_lines, save_results, write_results
    from zslclient.workflows.sample_files import classify_file

    form, texts = _chosen_form(options.pop("form"), out, file), options.pop("texts")
    if (file is None) == (not texts):
        raise click.UsageError("give either FILE or --text")
    result, ids, encoded = classify_file(client, name, file or texts, on_stage=bar, **options)
    for line in display.warnings(result.warnings):
        click.echo(reworded(line, wordings_of(click.get_current_context())), err=True)
    warnings = {"warnings": result.warnings} if encoded or options["labels"] else {}
    count, rejecting = len(result.labels), result.may_reject or bool(options["false_reject_rate"])
    threshold = _threshold(client, name, result, options) if form == "table" else 0.0
    if out is not None:
        save_results(out, form, result, ids, rejecting, threshold)
        facts = {"path": str(out), "rows": count, "version": result.version}
        return Output(facts | warnings, [f"Wrote {count} rows, as version {result.version} classifies them, to {out}."])
    if form != "table":
        write_results(sys.stdout.buffer, form, result, ids, rejecting)
        sys.stdout.buffer.flush()
        return Output(None, [])
    answers = {key: getattr(result, key) for key in ("labels", "probabilities", "version", "rejected")}
    return Output(answers | ({"ids": ids} if ids else {}) | warnings, ranked_lines(result, ids, threshold))


@command("export")
@click.argument("out", metavar="OUT.onnx", type=Path)
@click.option(
    "--with-encoder", is_flag=True, help="Write a ZIP file that also holds the encoder, to run from texts or images."
)
@_scoring_options
def export(client: Client, name: str, out: Path, **options: Any) -> Output:
    """Write a version as one ONNX file, which runs without the server."""
    if options["with_encoder"] and out.suffix.lower() == ".onnx":
        raise click.UsageError("--with-encoder writes a ZIP file, so end its name with .zip")
    with bar("downloading") as update:
        version = client.export_onnx(name, out, on_progress=update, **options)
    lines = [f"Wrote version {version} to {out}."]
    if routing := client.get_version(name, version).routing:
        lines.append(f"The file does not route. To do so, reject rows below a probability of {routing.threshold:.4f}.")
    return Output({"path": str(out), "version": version}, lines)


def _threshold(client: Client, name: str, result: zslclient.Classification, options: dict[str, Any]) -> float:
    """The probability below which the call rejected rows for being unsure."""
    if options["min_probability"] is not None:
        return float(options["min_probability"])
    if result.rejected.any() and not (options["false_reject_rate"] or options["labels"]):
        with suppress(zslclient.ZslError):  # a key that may only classify cannot read it
            return routing.threshold if (routing := client.get_version(name, result.version).routing) else 0.0
    return 0.0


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
