"""Commands on the built-in example. Neither needs a running server."""

from importlib.util import find_spec
from pathlib import Path

import click

from zslclient.cli.common import Output, json_option, wants_json


@click.command("demo")
@json_option
def demo(as_json: bool) -> None:
    """Classify sentences from class names, add a class, then train on vectors and export, on a temporary server.

    If the text model cannot be downloaded, the sentences are skipped.
    """
    _require("matplotlib", "PIL", "dbos", "huggingface_hub", "onnxruntime", "torch")
    from zslclient.demo.walkthrough import walk_through

    Output(walk_through(say=lambda line: click.echo(line, err=wants_json())), []).print()


@click.command("example")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@json_option
def example(folder: Path, as_json: bool) -> None:
    """Write the demo's three data files to FOLDER."""
    _require("matplotlib", "PIL")
    from zslclient.demo.glyphs import write_example

    files = write_example(folder)
    lines = [
        f"{files.pack}: a pack, for zsl import",
        f"{files.new_class}: a class that the pack lacks, for zsl register",
        f"{files.new_rows}: rows of that class, for zsl classify",
    ]
    Output({key: str(path) for key, path in vars(files).items()}, lines).print()


def _require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise click.ClickException('this needs the demo extra; in the project\'s folder, run: pip install ".[demo]"')
