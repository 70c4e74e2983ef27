"""Commands that use a trained version."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

import zslclient
from zslclient.cli.common import Answer, command, or_zero, parse_number, version_option


def _parse_scope(_context: click.Context, _option: click.Parameter, text: str) -> str | list[str]:
    if text in ("all", "unseen"):
        return text
    return [
        name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name.strip()
    ]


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
@click.argument("file", type=Path)
@_answering_options
@click.option(
    "--min-version", type=parse_number, callback=or_zero, metavar="N", help="Answer with this version or a later one."
)
@click.option("--top-k", type=int, default=1, help="How many classes to give for each row.")
def classify(client: zslclient.Client, name: str, file: Path, top_k: int, **answering: Any) -> Answer:
    """Classify the rows in a .npy or .npz file."""
    from zslclient.cli.progress import bar
    from zslclient.readers.rows import read_rows

    rows = read_rows(file)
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
    return Answer(vars(result), _ranked_lines(result))


@command("export")
@click.argument("name")
@click.argument("out", metavar="OUT.onnx", type=Path)
@_answering_options
def export(client: zslclient.Client, name: str, out: Path, **answering: Any) -> Answer:
    """Write a version as one ONNX file."""
    from zslclient.cli.progress import bar

    with bar("downloading") as update:
        version = client.export_onnx(name, out, on_progress=update, **answering)
    return Answer({"path": str(out), "version": version}, [f"Wrote version {version} to {out}."])


def _ranked_lines(result: zslclient.Classification) -> Iterator[str]:
    """The name comes last, so that columns line up without a pass over every row."""
    width = max(len(str(len(result.labels))), len("row"))
    yield f"{'row':<{width}}  probability  class (version {result.version})"
    for row, (labels, probabilities) in enumerate(zip(result.labels, result.probabilities, strict=True)):
        if result.rejected[row]:
            yield f"{row:<{width}}  {'-':<11}  none of these"
            continue
        for label, probability in zip(labels, probabilities, strict=True):
            yield f"{row:<{width}}  {probability:<11.4f}  {label}"
