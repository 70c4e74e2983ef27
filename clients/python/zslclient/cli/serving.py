"""Commands that use a trained version."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click

import zslclient
from zslclient.cli.common import Answer, command, scope_option, version_option


@command("classify")
@click.argument("name")
@click.argument("file", type=Path)
@scope_option
@click.option("--top-k", type=int, default=1, help="How many classes to give for each row.")
def classify(client: zslclient.Client, name: str, file: Path, scope: str | list[str], top_k: int) -> Answer:
    """Classify the rows in a .npy or .npz file."""
    from zslclient.cli.progress import bar
    from zslclient.readers.rows import read_rows

    rows = read_rows(file)
    try:
        with bar("classifying") as update:
            result = client.classify(name, rows, top_k, scope, on_progress=update)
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
@scope_option
@version_option
def export(client: zslclient.Client, name: str, out: Path, scope: str | list[str], version: int) -> Answer:
    """Write a version as one ONNX file."""
    from zslclient.cli.progress import bar

    with bar("downloading") as update:
        version = client.export_onnx(name, out, scope=scope, version=version, on_progress=update)
    return Answer({"path": str(out), "version": version}, [f"Wrote version {version} to {out}."])


def _ranked_lines(result: zslclient.Classification) -> Iterator[str]:
    """The name comes last, so that columns line up without a pass over every row."""
    width = max(len(str(len(result.labels))), len("row"))
    yield f"{'row':<{width}}  probability  class (version {result.version})"
    for row, (labels, probabilities) in enumerate(zip(result.labels, result.probabilities, strict=True)):
        for label, probability in zip(labels, probabilities, strict=True):
            yield f"{row:<{width}}  {probability:<11.4f}  {label}"
