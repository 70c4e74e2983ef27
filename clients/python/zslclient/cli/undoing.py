"""The command that takes back an import or a labelling."""

import click

from zslclient.cli.common import Client, Output, command
from zslclient.terminal import display


@command("undo")
@click.option("--dry-run", is_flag=True, help="Say what would be taken back, and change nothing.")
def undo(client: Client, name: str, dry_run: bool) -> Output:
    """Take back the last import or labelling, whole.

    Its rows go, the rows that it replaced or relabelled come back, and the classes that it added are removed. Run it
    again for the one before. Each can be undone for seven days, or until later imports have replaced a whole
    classifier's worth of samples.
    """
    done = client.undo(name, dry_run=dry_run)
    counts = {
        "Rows removed": done.removed_count,
        "Replaced rows restored": done.restored_count,
        "Labels put back": done.relabeled_count,
    }
    lines = [
        f"{'Would undo' if dry_run else 'Undid'} the {done.kind} of {done.step_time.astimezone():%Y-%m-%d %H:%M:%S}.",
        *(f"{title}: {count}." for title, count in counts.items() if count),
        *display.named_lists({"Classes removed": done.removed_classes}),
        "Nothing was changed." if dry_run else display.live_status(done.version),
        *display.warnings(done.warnings),
    ]
    return Output(done, lines)
