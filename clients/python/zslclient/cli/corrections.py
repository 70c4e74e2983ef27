"""The command that corrects answers."""

from pathlib import Path

import click

from zslclient.cli.common import Client, Output, command, command_line
from zslclient.cli.table_options import table_options
from zslclient.files.tables.layout import Layout
from zslclient.terminal import display
from zslclient.terminal.progress import bar


@command("correct")
@click.argument("file", type=Path, required=False)
@click.option("--text", "texts", multiple=True, help="Correct this text in place of a file. It may be repeated.")
@click.option("--label", metavar="CLASS", help="""The right class, or "none of these".  [default: the file's labels]""")
@table_options("text", "image", "label")
def correct(
    client: Client, name: str, file: Path | None, texts: tuple[str, ...], label: str | None, layout: Layout
) -> Output:
    """Give texts, or the rows of FILE, their right class. They and their near copies get it at once."""
    from zslclient.workflows.sample_files import correct_file

    if (file is None) == (not texts):
        raise click.UsageError("give either FILE or --text")
    done = correct_file(client, name, file or texts, label, layout, bar)
    effect = f"Version {done.version} gives them, and their near copies, the new label."
    if not done.version:
        effect = f"Nothing is live yet, so run: {command_line('train', name)}"
    lines = [f"Rows corrected: {len(done.ids)}. {effect}", f"Ids: {display.abridged(done.ids)}"]
    return Output(done, [*lines, *display.warnings(done.warnings)])
